"""What the re-ranker learns from and is measured on: held-out facts among their rivals."""

from dataclasses import dataclass, replace

import numpy as np

from intse.graph.answers import as_facts, both_directions
from intse.graph.graph import Facts, Ids
from intse.rerank.retrieval import Retriever
from intse.rules.arrays import Flags, Floats, distinct, find_sorted, places_in_runs
from intse.rules.statistics import GraphStatistics

_DRAWS = 8


@dataclass(frozen=True)
class RankingExamples:
    """Held-out facts, each asked for from one end, against the unknown answers to the same query."""

    facts: Facts  # the candidates
    asked: Facts  # each example's query and answer
    targets: Ids  # each example's held-out fact, as a row of the candidates
    queries: Ids  # each example's row in `rivals`
    listed: Flags  # whether the target is on its query's shortlist
    rivals: Ids  # (queries, places): rows of the candidates, best first
    weights: Floats  # (queries, places): how many rivals each stands for; 0 for padding

    def contests(self, examples: Ids | slice = slice(None)) -> Ids:
        """Rows of the candidates: along the last axis, an example's target and then its rivals."""
        return np.concatenate([self.targets[examples, None], self.rivals[self.queries[examples]]], -1)

    def rivals_ahead(self, merits: Floats) -> Floats:
        """For each example, given the merits of the `contests`. A tie counts as half."""
        return ((1 + np.sign(merits[:, 1:] - merits[:, :1])) * self.weights[self.queries]).sum(1) / 2

    def only(self, kept: Flags) -> RankingExamples:
        """These examples, with just their own queries."""
        used, queries = distinct(self.queries[kept])
        by_example = self.asked[kept], self.targets[kept], queries, self.listed[kept]
        return RankingExamples(self.facts, *by_example, self.rivals[used], self.weights[used])

    def compacted(self, entity_count: int) -> RankingExamples:
        """With only the candidates that are used. A fact that came up from both its ends is kept once."""
        is_used = self.weights > 0
        facts = self.facts.take(np.append(self.targets, self.rivals[is_used]), 0)
        keys, owners = distinct((facts[:, 1] * entity_count + facts[:, 0]) * entity_count + facts[:, 2])
        chosen = np.empty(len(keys), np.int64)
        chosen[owners] = np.arange(len(facts))
        rivals = np.zeros_like(self.rivals)
        targets, rivals[is_used] = np.split(owners, [len(self.targets)])
        return replace(self, facts=facts.take(chosen, 0), targets=targets, rivals=rivals)


def ranking_examples(facts: Facts, retriever: Retriever, width: int) -> RankingExamples:
    """Each fact's tail, and then each head, against the query's whole shortlist."""
    statistics = retriever.statistics
    count, directed = statistics.entity_count, both_directions(facts, statistics.relation_count)
    query_keys, queries = distinct(directed[:, 1] * count + directed[:, 0])
    relations, entities = np.divmod(query_keys, count)
    found = retriever.shortlists(entities, relations, width)
    listed = _are_among(found.rows * count + found.answers, queries * count + directed[:, 2])

    kept = np.flatnonzero(found.is_new & statistics.constraints.are_possible(found.facts))
    cells = found.rows[kept], places_in_runs(found.rows[kept])
    shape = len(entities), cells[1].max(initial=0) + 1
    rivals, weights = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
    merits = np.full(shape, -np.inf, np.float32)
    rivals[cells], weights[cells], merits[cells] = len(facts) + kept, 1, found.merits[kept]
    best_first = np.argsort(-merits, 1)
    rivals, weights = np.take_along_axis(rivals, best_first, 1), np.take_along_axis(weights, best_first, 1)
    targets = np.tile(np.arange(len(facts)), 2)
    candidates = np.vstack([facts, found.facts])
    return RankingExamples(candidates, directed, targets, queries, listed, rivals, weights)


def for_learning(
    examples: RankingExamples, retriever: Retriever, most: int, rng: np.random.Generator
) -> RankingExamples:
    """The examples with at most so many rivals from each shortlist, and some answers from beyond it.

    The best rivals are kept, and a sample stands for the rest. Those beyond teach what nonsense is like.
    """
    statistics, (query_count, width) = retriever.statistics, examples.rivals.shape
    count, relation_count = statistics.entity_count, statistics.relation_count
    asked = np.empty((query_count, 3), np.int64)
    asked[examples.queries] = examples.asked

    draws = _DRAWS if most >= width else _DRAWS // 2
    entities, relations, _ = np.repeat(asked, draws, 0).T
    answers, chances = _draw_answers(statistics, relations, rng)
    drawn = as_facts(entities, relations, answers, relation_count)
    shortlists = examples.facts[examples.rivals, np.where(asked[:, 1:2] < relation_count, 2, 0)]
    is_listed = (shortlists[:, None] == answers.reshape(-1, draws, 1)).any(2).ravel()
    is_rival = ~is_listed & ~retriever.settled.holds(drawn) & statistics.constraints.are_possible(drawn)

    # Each place that is kept is drawn from its own stretch of the shortlist, and the stretches grow.
    kept = min(most, width)
    edges = np.arange(kept + 1) + np.floor((width - kept) * np.linspace(0, 1, kept + 1) ** 3).astype(np.int64)
    places = rng.integers(edges[:-1], edges[1:], (query_count, kept))
    rivals = np.take_along_axis(examples.rivals, places, 1)
    weights = np.take_along_axis(examples.weights, places, 1)
    rivals = np.hstack([rivals, len(examples.facts) + np.arange(len(drawn)).reshape(-1, draws)])
    weights = np.hstack([weights * np.diff(edges), (is_rival / (draws * chances)).reshape(-1, draws)])
    facts = np.vstack([examples.facts, drawn])
    return replace(examples, facts=facts, rivals=rivals, weights=weights.astype(np.float32)).compacted(count)


def _are_among(keys: Ids, wanted: Ids) -> Flags:
    return np.bincount(find_sorted(keys, wanted)[0], minlength=len(wanted)) > 0


def _draw_answers(
    statistics: GraphStatistics, relations: Ids, rng: np.random.Generator
) -> tuple[Ids, Floats]:
    """Half from all entities and half from those that answer each relation, with the chance of each draw."""
    finder, trained = statistics.finder, np.flatnonzero(statistics.constraints.trained_entities)
    roles = finder.inverse(relations)
    sizes = finder.role_sizes[roles]
    drawn = rng.choice(trained, len(roles))
    from_role = (rng.random(len(roles)) < 0.5) & (sizes > 0)
    places = finder.by_role.starts[roles[from_role]] + rng.integers(sizes[from_role])
    drawn[from_role] = statistics.known.entities[finder.by_role.items[places]]
    has_role = finder.answer_counts(drawn, roles) > 0
    return drawn, (1 / len(trained) + has_role / np.maximum(sizes, 1)) / 2
