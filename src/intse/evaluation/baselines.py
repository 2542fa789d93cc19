"""Simple rankings that a model should beat. Each gives ranks as `ranking.rank` does."""

from collections.abc import Iterator

import numpy as np

from intse.evaluation.metrics import Ranks
from intse.graph.answers import AnswerIndex, both_directions
from intse.graph.graph import Facts, Ids
from intse.rules.arrays import Flags, Floats, blocks, blocks_of_work, runs
from intse.rules.statistics import GraphStatistics

_CELLS_AT_ONCE = 2**21


def popularity_ranks(statistics: GraphStatistics, facts: Facts, known: AnswerIndex) -> Ranks:
    """Answers rank by how often they answer the relation, whoever asks. `known` holds the facts."""
    trained, directed = statistics.known, both_directions(facts, statistics.relation_count)
    ranks = np.empty(len(directed))
    for relation, taken, asked in _by_relation(statistics, directed):
        answering = trained.relations == trained.inverse(relation)
        merits = np.zeros(statistics.entity_count, np.int64)
        merits[trained.entities[answering]] = trained.counts[answering]
        merits = np.where(taken, merits + 1, 0)
        tally = np.bincount(merits)
        higher_less_lower = len(merits) - 2 * np.cumsum(tally) + tally
        for block in blocks_of_work(known.ranges(*directed[asked, :2].T)[1], _CELLS_AT_ONCE):
            entities, relations, answers = directed[asked[block]].T
            rows, filtered = known.answers_to(entities, relations)
            balance = higher_less_lower[merits[answers]]
            ranks[asked[block]] = _ranks(len(merits), balance, merits[answers], rows, merits[filtered])
    return ranks


def overlap_ranks(statistics: GraphStatistics, facts: Facts, known: AnswerIndex) -> Ranks:
    """Answers rank by their weighted overlap with the asker, along the relation's best two-step path."""
    directed = both_directions(facts, statistics.relation_count)
    ranks = np.empty(len(directed))
    for _, taken, asked in _by_relation(statistics, directed):
        for block in blocks(len(asked), _CELLS_AT_ONCE // len(taken) + 1):
            ranks[asked[block]] = _ranks_by_overlap(statistics, directed[asked[block]], taken, known)
    return ranks


def _ranks_by_overlap(
    statistics: GraphStatistics, directed: Facts, taken: Flags, known: AnswerIndex
) -> Ranks:
    entities, relations, answers = directed.T
    cosines, every_row = statistics.overlap.cosines(entities, relations), np.arange(len(directed))
    stored_rows = np.repeat(every_row, np.diff(cosines.indptr))
    # Nothing overlaps more than the asker itself, which is no answer.
    cosines.data[(cosines.indices == entities[stored_rows]) | ~taken[cosines.indices]] = 0
    table = cosines.toarray()

    def merits(rows: Ids, columns: Ids) -> Floats:
        return np.where(taken[columns], table[rows, columns], -1)

    targets = merits(every_row, answers)
    # First as if no entity had any overlap, and then the difference that those with some make.
    balance = taken.sum() * np.sign(-targets) + (~taken).sum() * np.sign(-1 - targets)
    stored_targets = targets[stored_rows]
    gains = np.sign(cosines.data - stored_targets) - np.sign(-stored_targets)
    balance = balance.astype(np.float64) + np.bincount(stored_rows, gains, len(directed))
    rows, filtered = known.answers_to(entities, relations)
    return _ranks(len(taken), balance, targets, rows, merits(rows, filtered))


def _by_relation(statistics: GraphStatistics, directed: Facts) -> Iterator[tuple[Ids, Flags, Ids]]:
    """Each relation, which entities are of a type that it takes, and the rows that ask about it."""
    types, everyone = statistics.constraints.types, np.arange(statistics.entity_count)
    order = np.argsort(directed[:, 1], kind="stable")
    for start, count in zip(*runs(directed[order, 1]), strict=True):
        relation = directed[order[start], 1]
        taken = np.ones(len(everyone), bool) if types is None else types.allows(relation, everyone)
        yield relation, taken, order[start : start + count]


def _ranks(
    count: int, balance: Floats | Ids, targets: Floats | Ids, rows: Ids, filtered: Floats | Ids
) -> Ranks:
    """`balance` is how many of `count` entities beat each target, less those that it beats."""
    ahead = (count + balance) / 2  # a tie counts as half
    return 1 + ahead - np.bincount(rows, (np.sign(filtered - targets[rows]) + 1) / 2, len(targets))
