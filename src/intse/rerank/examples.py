"""What the re-ranker learns from and is measured on: held-out facts among their rivals."""

from dataclasses import dataclass

import numpy as np

from intse.evaluation.metrics import Ranks
from intse.graph.answers import as_facts, both_directions
from intse.graph.graph import Facts, Ids
from intse.rerank.candidates import Candidates, Describer
from intse.rerank.retrieval import Retriever
from intse.rules.arrays import Flags, Floats, KeyIndex, places_in_runs
from intse.rules.statistics import GraphStatistics


@dataclass(frozen=True)
class RankingExamples:
    """Each held-out fact as a tail, then each as a head, against the unknown answers to the same query."""

    candidates: Candidates
    targets: Ids  # each example's held-out fact, as a row of the candidates
    queries: Ids  # each example's row in `rivals`
    listed: Flags  # whether the target is on its query's shortlist
    rivals: Ids  # (queries, places): rows of the candidates
    weights: Floats  # (queries, places): 1 on the shortlist, 0 for padding, more for a draw from the rest

    def ranks(self, merits: Floats, judges: Ids, network_ranks: Ranks) -> Ranks:
        """Filtered ranks with the shortlist first, in order of merit, and the rest in the network's order.

        `merits` is (models, candidates), and `judges` says which of those models ranks each example.
        """
        rivals, shortlisted = self.rivals[self.queries], self.weights[self.queries] == 1

        def rivals_ahead(values: Floats, rows: Ids) -> Floats:
            signs = np.sign(values[rows[:, None], rivals] - values[rows, self.targets, None])
            return ((1 + signs) / 2 * shortlisted).sum(1)

        sides = np.repeat([0, 1], len(self.targets) // 2)
        overtaking = shortlisted.sum(1) - rivals_ahead(self.candidates.scores, sides)
        return np.where(self.listed, 1 + rivals_ahead(merits, judges), network_ranks + overtaking)


def ranking_examples(
    facts: Facts,
    retriever: Retriever,
    describer: Describer,
    width: int,
    draws: int = 0,
    rng: np.random.Generator | None = None,
) -> RankingExamples:
    """`draws` answers from beyond each shortlist stand for the rest, and teach what nonsense is like."""
    statistics = retriever.statistics
    count, relation_count = statistics.entity_count, statistics.relation_count
    directed = both_directions(facts, relation_count)
    query_keys, queries = np.unique(directed[:, 1] * count + directed[:, 0], return_inverse=True)
    relations, entities = np.divmod(query_keys, count)
    rows, answers = retriever.shortlists(entities, relations, width)
    shortlists, weights = KeyIndex(rows * count + answers), np.ones(len(rows), np.float32)
    listed = shortlists.has(queries * count + directed[:, 2])

    if rng is not None:
        drawn_rows = np.repeat(np.arange(len(entities)), draws)
        drawn, chances = _draw_answers(statistics, relations[drawn_rows], rng)
        beyond = ~shortlists.has(drawn_rows * count + drawn)
        rows, answers = np.append(rows, drawn_rows[beyond]), np.append(answers, drawn[beyond])
        weights = np.append(weights, 1 / (draws * chances[beyond]))

    found = as_facts(entities[rows], relations[rows], answers, relation_count)
    kept = np.flatnonzero(~retriever.excluded.holds(found) & statistics.constraints.are_possible(found))
    kept = kept[np.argsort(rows[kept], kind="stable")]
    cells = rows[kept], places_in_runs(rows[kept])
    shape = len(entities), cells[1].max(initial=0) + 1

    # A fact may come up from both of its ends, and is described once.
    every = np.vstack([facts, found[kept]])
    fact_keys = (every[:, 1] * count + every[:, 0]) * count + every[:, 2]
    _, firsts, owners = np.unique(fact_keys, return_index=True, return_inverse=True)
    rivals, rival_weights = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
    rivals[cells], rival_weights[cells] = owners[len(facts) :], weights[kept]
    targets = np.tile(owners[: len(facts)], 2)
    return RankingExamples(describer(every[firsts]), targets, queries, listed, rivals, rival_weights)


def _draw_answers(
    statistics: GraphStatistics, relations: Ids, rng: np.random.Generator
) -> tuple[Ids, Floats]:
    """Half from all entities and half from those that answer each relation, with the chance of each draw."""
    finder, trained = statistics.finder, np.flatnonzero(statistics.constraints.trained_entities)
    roles = finder.inverse(relations)
    sizes = finder.role_sizes[roles]
    drawn = rng.choice(trained, len(roles))
    from_role = (rng.random(len(roles)) < 0.5) & (sizes > 0)
    drawn[from_role] = statistics.cooccurrence.holder(roles[from_role], rng.integers(sizes[from_role]))
    has_role = finder.answer_counts(drawn, roles) > 0
    return drawn, (1 / len(trained) + has_role / np.maximum(sizes, 1)) / 2
