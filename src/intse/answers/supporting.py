"""Finding the known facts that support a fact: paths, traits, shared neighbours and similar entities."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from torch.nn import functional as F

from intse.answers.explanation import Explanation, Path, SharedNeighbours, Similar
from intse.answers.prediction import Prediction, Predictor, check_top
from intse.errors import IntseError
from intse.evaluation.scorer import Scorer
from intse.graph.answers import as_facts, both_directions
from intse.graph.graph import Graph, Ids, Triple
from intse.hardware import ordinary_torch
from intse.rules.arrays import sampled_ranges
from intse.rules.path_rules import confidence
from intse.rules.paths import Paths
from intse.rules.statistics import GraphStatistics

Wording = Callable[[Triple], Triple]

_LEAST_CONFIDENCE = 0.005  # nearly any two entities are joined through some hub, which supports nothing
_MOST_COMPARED = 50_000  # of the known answers at each end
_MOST_PATHS = 100_000
_LEAST_SHARED = 2  # one shared neighbour is a path
_RAREST_NAMED = 3


def explain(predictor: Predictor, labels: Triple, top: int) -> Explanation:
    check_top(top)
    fact = np.array(predictor.ids(labels))
    if fact.min() < 0:
        raise IntseError("Give the head, the relation and the tail of the fact to explain.")
    return explain_prediction(predictor, predictor.described(fact[None])[0], top)


@ordinary_torch()
def explain_prediction(predictor: Predictor, prediction: Prediction, top: int) -> Explanation:
    graph, statistics = predictor.graph, predictor.statistics
    fact = np.array(predictor.ids((prediction.head, prediction.relation, prediction.tail)))
    paths = [
        path
        for of_one_length in statistics.finder.between(fact[None], _MOST_PATHS)
        for path in _most_confident(_paths(graph, statistics, fact, of_one_length), top)
    ]
    similar = _similar_facts(graph, statistics, predictor.scorer, fact, top)
    return Explanation(
        prediction,
        sorted(paths, key=lambda path: -path.confidence)[:top],
        _most_confident(_traits(graph, statistics, fact), top),
        similar if prediction.score is not None else [],  # an untrained embedding resembles nothing
        list(islice(_shared_neighbours(graph, statistics, fact), top)),
    )


def _most_confident(reasons: Iterable[Path], top: int) -> list[Path]:
    """From reasons in falling order. Those that differ only by a fact's mirror image count as one."""
    distinct: dict[object, Path] = {}
    for reason in reasons:
        if len(distinct) == top or reason.confidence < _LEAST_CONFIDENCE:
            break
        links = tuple((relation, frozenset((head, tail))) for head, relation, tail in reason.facts)
        distinct.setdefault(links, reason)
    return list(distinct.values())


def _paths(graph: Graph, statistics: GraphStatistics, fact: Ids, paths: Paths) -> Iterator[Path]:
    """One path for each rule, the most confident first."""
    rules, count = statistics.rules, statistics.relation_count
    matched, matches = rules.matching(paths, fact[1:2])
    # Of a rule's paths, the one through the least connected entities says most.
    order = np.argsort(statistics.finder.degrees[paths.inner[:, matched]].sum(0), kind="stable")
    distinct, firsts = np.unique(matches[order], return_index=True)
    for best in np.argsort(-rules.confidences[distinct], kind="stable"):
        rule, place = distinct[best], matched[order[firsts[best]]]
        entities = np.concatenate([fact[:1], paths.inner[:, place], fact[2:]])
        steps = statistics.finder.steps(paths.codes[place, None])[0, : len(entities) - 1]
        facts = graph.label(as_facts(entities[:-1], steps, entities[1:], count))
        rule_text, named = (_rule_text(graph, steps, fact[1], wording) for wording in _wordings(graph))
        yield Path(
            facts,
            float(rules.confidences[rule]),
            rule_text,
            int(rules.hits[rule]),
            int(rules.pairs[rule]),
            named,
        )


def _wordings(graph: Graph) -> tuple[Wording, Wording]:
    """By label, and by display name."""
    return (lambda fact: fact), graph.named


def _rule_text(graph: Graph, steps: Ids, relation: int, wording: Wording) -> str:
    """Such as `born_in(X, A) and city_of(A, Y) => nationality(X, Y)`."""
    variables = ["X", *"ABC"[: len(steps) - 1], "Y"]
    places = np.arange(len(variables))
    premises = as_facts(places[:-1], steps, places[1:], len(graph.relations))

    def atom(first: int, relation: int, second: int) -> str:
        _, name, _ = wording(("", graph.relations.labels[relation], ""))
        return f"{name}({variables[first]}, {variables[second]})"

    return f"{' and '.join(atom(*premise) for premise in premises)} => {atom(0, relation, -1)}"


def _traits(graph: Graph, statistics: GraphStatistics, fact: Ids) -> Iterator[Path]:
    known, count = statistics.known, statistics.relation_count
    directed = both_directions(fact[None], count)
    rows, traits, hits, holders = statistics.traits.premises(directed)
    confidences, (conclusion,) = confidence(hits, holders), graph.label(fact[None])
    for best in np.argsort(-confidences, kind="stable"):
        trait, holder = traits[best, None], directed[rows[best], 2:]
        (premise,) = graph.label(as_facts(known.entities[trait], known.relations[trait], holder, count))
        holder_is_tail, asked_is_tail = known.relations[traits[best]] < count, rows[best] == 0
        rule, named = (
            f"{_about_anything(wording(premise), holder_is_tail)} => "
            f"{_about_anything(wording(conclusion), asked_is_tail)}"
            for wording in _wordings(graph)
        )
        yield Path([premise], float(confidences[best]), rule, int(hits[best]), int(holders[best]), named)


def _about_anything(fact: Triple, is_tail: bool) -> str:
    """The fact with X in place of one end, such as `lives_in(X, kelp_forest)`."""
    head, relation, tail = fact
    return f"{relation}({head}, X)" if is_tail else f"{relation}(X, {tail})"


def _shared_neighbours(graph: Graph, statistics: GraphStatistics, fact: Ids) -> Iterator[SharedNeighbours]:
    finder, overlap, labels = statistics.finder, statistics.overlap, graph.entities.labels
    head, relation, tail = fact
    given: list[set[int]] = []
    for steps in overlap.paths[relation]:
        shared = overlap.shared_neighbours(head, tail, steps)
        if len(shared) < _LEAST_SHARED or set(shared) in given:  # as through a symmetric relation's inverse
            continue
        given.append(set(shared))
        ends, steps_out = fact[::2], np.array([steps[0], finder.inverse(steps[1])])
        totals = finder.answer_counts(ends, steps_out)
        end = int(totals.argmin())
        entity, other = labels[ends[end]], labels[ends[1 - end]]
        link = graph.relations.labels[steps_out[end] % statistics.relation_count]
        rarest, shown = [labels[neighbour] for neighbour in shared[:_RAREST_NAMED]], graph.entities.shown
        other_link = graph.relations.labels[steps_out[1 - end] % statistics.relation_count]
        through = f" (through {graph.relations.shown(other_link)})" if other_link != link else ""
        text = (
            f"{shown(entity)} shares {len(shared):,} of its {totals[end]:,} {graph.relations.shown(link)} "
            f"links with {shown(other)}{through}, the rarest being {'; '.join(map(shown, rarest))}."
        )
        cosine = float(overlap.between(fact[:1], fact[2:], steps[None]).cosines[0])
        yield SharedNeighbours(entity, link, len(shared), int(totals[end]), rarest, cosine, text)


def _similar_facts(
    graph: Graph, statistics: GraphStatistics, scorer: Scorer, fact: Ids, top: int
) -> list[Similar]:
    """Known facts that differ from this one at one end, by an entity that resembles the one it replaces."""
    kept, replaced = fact[[0, 2]], fact[[2, 0]]
    relations = fact[1] + np.array([0, statistics.relation_count])
    asking, queries = statistics.finder.find_queries(kept, relations)
    owners, places = sampled_ranges(
        statistics.known.starts[queries], statistics.known.counts[queries], _MOST_COMPARED
    )
    kept_ends = asking[owners]
    others, originals = statistics.known.answers[places], replaced[kept_ends]
    table, labels = scorer.model.entities, graph.entities.labels
    vectors = (table(scorer.tensor(ids)).detach() for ids in (others, originals))
    cosines = np.where(others == originals, 0, F.cosine_similarity(*vectors).cpu().numpy())
    best = np.argsort(-cosines, kind="stable")[: min(top, (cosines > 0).sum())]
    kept_ends, others = kept_ends[best], others[best]
    facts = graph.label(as_facts(kept[kept_ends], relations[kept_ends], others, statistics.relation_count))
    return [
        Similar(labels[other], labels[original], float(cosine), known)
        for other, original, cosine, known in zip(others, originals[best], cosines[best], facts, strict=True)
    ]


def with_reasons(predictor: Predictor, predictions: Iterable[Prediction]) -> Iterator[Prediction]:
    for prediction in predictions:
        if prediction.reason is None and prediction.score is not None:
            reason = explain_prediction(predictor, prediction, top=1).reason(predictor.graph)
            prediction = replace(prediction, reason=reason)
        yield prediction
