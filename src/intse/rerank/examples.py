"""What the re-ranker learns from and is measured on: held-out facts among their rivals."""

from dataclasses import dataclass, replace

import numpy as np

from intse.evaluation.metrics import Ranks
from intse.graph.answers import as_facts, both_directions
from intse.graph.graph import Facts, Ids
from intse.rerank.retrieval import Retriever
from intse.rules.arrays import Flags, Floats, distinct, find_sorted, places_in_runs
from intse.rules.statistics import GraphStatistics

_DRAWS = 8


@dataclass(frozen=True)
class RankingExamples:
    """Each held-out fact as a tail, then each as a head, against the unknown answers to the same query."""

    facts: Facts  # the candidates, each once
    targets: Ids  # each example's held-out fact, as a row of the candidates
    queries: Ids  # each example's row in `rivals`
    listed: Flags  # whether the target is on its query's shortlist
    rivals: Ids  # (queries, places): rows of the candidates, best first
    weights: Floats  # (queries, places): how many rivals each stands for; 0 for padding

    def ranks(self, merits: Floats, judges: Ids, scores: Floats, network_ranks: Ranks) -> Ranks:
        """Filtered ranks with the shortlist first, in order of merit, and the rest in the network's order.

        `merits` is (models, candidates), and `judges` says which of those models ranks each example.
        """
        directions = np.repeat([0, 1], len(self.targets) // 2)
        listed, missed = np.flatnonzero(self.listed), np.flatnonzero(~self.listed)
        ranks = network_ranks.astype(np.float64)
        ranks[listed] = 1 + self._rivals_ahead(listed, merits, judges[listed])
        ranks[missed] += self._rivals_ahead(missed, -scores, directions[missed])  # those that overtake it
        return ranks

    def _rivals_ahead(self, examples: Ids, values: Floats, rows: Ids) -> Floats:
        queries, offsets = self.queries[examples], rows[:, None] * values.shape[1]
        gaps = values.take(offsets + self.rivals[queries]) - values.take(
            offsets + self.targets[examples, None]
        )
        return ((1 + np.sign(gaps)) * self.weights[queries]).sum(1) / 2


def ranking_examples(facts: Facts, retriever: Retriever, width: int) -> RankingExamples:
    """Against each query's whole shortlist."""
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
    rivals, weights = (np.take_along_axis(table, best_first, 1) for table in (rivals, weights))
    targets = np.tile(np.arange(len(facts)), 2)
    examples = RankingExamples(np.vstack([facts, found.facts]), targets, queries, listed, rivals, weights)
    return _compacted(examples, count)


def for_learning(
    examples: RankingExamples, retriever: Retriever, most: int, rng: np.random.Generator
) -> RankingExamples:
    """The examples with at most so many rivals from each shortlist, and some answers from beyond it.

    The best rivals are kept, and a sample stands for the rest. Those beyond teach what nonsense is like.
    """
    statistics, (query_count, width) = retriever.statistics, examples.rivals.shape
    count, relation_count = statistics.entity_count, statistics.relation_count
    asked = np.empty((query_count, 3), np.int64)
    asked[examples.queries] = both_directions(
        examples.facts[np.split(examples.targets, 2)[0]], relation_count
    )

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
    return _compacted(
        replace(examples, facts=facts, rivals=rivals, weights=weights.astype(np.float32)), count
    )


def _compacted(examples: RankingExamples, entity_count: int) -> RankingExamples:
    """With only the candidates that are used. A fact may come up from both of its ends, and is kept once."""
    is_used = examples.weights > 0
    facts = examples.facts.take(np.append(examples.targets, examples.rivals[is_used]), 0)
    keys, owners = distinct((facts[:, 1] * entity_count + facts[:, 0]) * entity_count + facts[:, 2])
    chosen = np.empty(len(keys), np.int64)
    chosen[owners] = np.arange(len(facts))
    rivals = np.zeros_like(examples.rivals)
    targets, rivals[is_used] = np.split(owners, [len(examples.targets)])
    return replace(examples, facts=facts.take(chosen, 0), targets=targets, rivals=rivals)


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
