"""The known facts that support a fact: paths between its ends, their traits, and similar entities."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from torch.nn import functional as F

from intse.answers.prediction import Prediction, Predictor, check_top
from intse.errors import IntseError
from intse.evaluation.scorer import Scorer
from intse.graph.answers import both_directions
from intse.graph.graph import Graph, Ids
from intse.rerank.retrieval import as_facts
from intse.rules.arrays import sampled_ranges
from intse.rules.path_rules import confidence
from intse.rules.paths import Paths
from intse.rules.statistics import GraphStatistics

Fact = tuple[str, str, str]

METHOD = (
    "This is evidence in the graph, not a trace of the network. Paths and traits are ranked by how often "
    "their rule holds, and similar entities by the cosine of their embeddings."
)
NO_EVIDENCE = "Nothing in the graph supports this fact: no path, trait or similar entity."
_LEAST_CONFIDENCE = 0.005  # nearly any two entities are joined through some hub, which supports nothing
_MOST_COMPARED = 50_000  # of the known answers at each end
_MOST_PATHS = 100_000


@dataclass(frozen=True)
class Path:
    """Known facts, and the rule by which they count."""

    facts: list[Fact]  # each as the graph has it; a path's are in order from the head to the tail
    confidence: float
    rule: str
    hits: int  # how many of `pairs` have the relation
    pairs: int  # pairs of entities that the rule applies to


@dataclass(frozen=True)
class Similar:
    entity: str
    resembles: str  # the head or the tail, whose place it takes in `fact`
    similarity: float
    fact: Fact


@dataclass(frozen=True)
class Explanation:
    fact: Prediction
    paths: list[Path]
    traits: list[Path]  # single facts about one end, such as others with this fact tend to have
    similar: list[Similar]

    @property
    def note(self) -> str:
        return METHOD if self.paths or self.traits or self.similar else NO_EVIDENCE

    def to_dict(self) -> dict[str, Any]:
        paths, traits = (
            [{**asdict(reason), "facts": list(map(list, reason.facts))} for reason in reasons]
            for reasons in (self.paths, self.traits)
        )
        similar = [{**asdict(other), "fact": list(other.fact)} for other in self.similar]
        return {
            **self.fact.to_dict(),
            "paths": paths,
            "traits": traits,
            "similar": similar,
            "note": self.note,
        }

    def _repr_html_(self) -> str:
        from intse.notebook import html_table

        rows = [
            ["; ".join(map(" ".join, path.facts)), f"{path.rule}: {path.hits:,} of {path.pairs:,} pairs"]
            for path in self.paths + self.traits
        ]
        rows += [
            [" ".join(other.fact), f"{other.entity} resembles {other.resembles}: {other.similarity:.2f}"]
            for other in self.similar
        ]
        return f"{html_table(['known facts', 'why they count'], rows)}<p>{self.note}</p>"


def explain(predictor: Predictor, knowledge: GraphStatistics, labels: Fact, top: int) -> Explanation:
    check_top(top)
    graph, fact = predictor.graph, np.array(predictor.ids(labels))
    if fact.min() < 0:
        raise IntseError("Give the head, the relation and the tail of the fact to explain.")
    paths, traits = (
        [
            reason
            for reason in supporting(graph, knowledge, fact, top)
            if reason.confidence >= _LEAST_CONFIDENCE
        ]
        for supporting in (_supporting_paths, _supporting_traits)
    )
    similar = _similar_facts(graph, knowledge, predictor.scorer, fact, top)
    return Explanation(predictor.described(fact[None])[0], paths, traits, similar)


def _supporting_paths(graph: Graph, knowledge: GraphStatistics, fact: Ids, top: int) -> list[Path]:
    """One path for each of the most confident rules."""
    found = [path for paths in knowledge.finder.between(fact[None], _MOST_PATHS)
             for path in _best_paths(graph, knowledge, fact, paths, top)]  # fmt: skip
    return sorted(found, key=lambda path: -path.confidence)[:top]


def _best_paths(
    graph: Graph, knowledge: GraphStatistics, fact: Ids, paths: Paths, top: int
) -> Iterator[Path]:
    rules, count = knowledge.rules, knowledge.relation_count
    matched, matches = rules.matching(paths, fact[1:2])
    # Of a rule's paths, the one through the least connected entities says most.
    order = np.argsort(knowledge.finder.degrees[paths.inner[:, matched]].sum(0), kind="stable")
    distinct, firsts = np.unique(matches[order], return_index=True)
    for best in np.argsort(-rules.confidences[distinct], kind="stable")[:top]:
        rule, place = distinct[best], matched[order[firsts[best]]]
        entities = np.concatenate([fact[:1], paths.inner[:, place], fact[2:]])
        steps = knowledge.finder.steps(paths.codes[place, None])[0, : len(entities) - 1]
        facts = graph.label(as_facts(entities[:-1], steps, entities[1:], count))
        text = _rule_text(graph, steps, fact[1])
        yield Path(facts, float(rules.confidences[rule]), text, int(rules.hits[rule]), int(rules.pairs[rule]))


def _rule_text(graph: Graph, steps: Ids, relation: int) -> str:
    """Such as `born_in(X, A) and city_of(A, Y) => nationality(X, Y)`."""
    labels, variables = graph.relations.labels, ["X", *"ABC"[: len(steps) - 1], "Y"]
    places = np.arange(len(variables))
    premises = as_facts(places[:-1], steps, places[1:], len(labels))
    body = " and ".join(f"{labels[step]}({variables[a]}, {variables[b]})" for a, step, b in premises)
    return f"{body} => {labels[relation]}(X, Y)"


def _supporting_traits(graph: Graph, knowledge: GraphStatistics, fact: Ids, top: int) -> list[Path]:
    known, count = knowledge.known, knowledge.relation_count
    directed = both_directions(fact[None], count)
    rows, traits, hits, holders = knowledge.traits.premises(directed)
    confidences, reasons = confidence(hits, holders), []
    for best in np.argsort(-confidences, kind="stable")[:top]:
        trait, holder = traits[best, None], directed[rows[best], 2:]
        (premise,) = graph.label(as_facts(known.entities[trait], known.relations[trait], holder, count))
        body = _about_anything(premise, is_tail=known.relations[traits[best]] < count)
        rule = f"{body} => {_about_anything(graph.label(fact[None])[0], is_tail=rows[best] == 0)}"
        reasons.append(Path([premise], float(confidences[best]), rule, int(hits[best]), int(holders[best])))
    return reasons


def _about_anything(fact: Fact, is_tail: bool) -> str:
    """The fact with X in place of one end, such as `lives_in(X, kelp_forest)`."""
    head, relation, tail = fact
    return f"{relation}({head}, X)" if is_tail else f"{relation}(X, {tail})"


def _similar_facts(
    graph: Graph, knowledge: GraphStatistics, scorer: Scorer, fact: Ids, top: int
) -> list[Similar]:
    """Known facts that differ from this one at one end, by an entity that resembles the one it replaces."""
    entities, replaced = fact[[0, 2]], fact[[2, 0]]
    relations = fact[1] + np.array([0, knowledge.relation_count])
    rows, places = sampled_ranges(*knowledge.known.ranges(entities, relations), _MOST_COMPARED)
    others = knowledge.known.answers[places]
    vectors, labels = scorer.model.entities.weight.detach(), graph.entities.labels
    pair = vectors[scorer.tensor(others)], vectors[scorer.tensor(replaced[rows])]
    cosines = np.where(others == replaced[rows], 0, F.cosine_similarity(*pair).cpu().numpy())
    best = np.argsort(-cosines, kind="stable")[: min(top, (cosines > 0).sum())]
    rows, others = rows[best], others[best]
    facts = graph.label(as_facts(entities[rows], relations[rows], others, knowledge.relation_count))
    return [
        Similar(labels[other], labels[original], float(cosine), known)
        for other, original, cosine, known in zip(others, replaced[rows], cosines[best], facts, strict=True)
    ]
