"""Simple rankings that a model should beat. Each gives ranks as `ranking.rank` does."""

from collections.abc import Iterator

import numpy as np

from intse.evaluation.metrics import Ranks
from intse.graph.answers import AnswerIndex, both_directions
from intse.graph.graph import Facts, Ids
from intse.rules.arrays import Flags, Floats, blocks, blocks_of_work, grouped, runs
from intse.rules.compiling import QUERIES, inlined, loop
from intse.rules.lists import Lists, SparseRows
from intse.rules.statistics import GraphStatistics

_CELLS_AT_ONCE, _LEAST_QUERIES = 2**21, 32


def popularity_ranks(statistics: GraphStatistics, facts: Facts, known: AnswerIndex) -> Ranks:
    """Answers rank by how often they answer the relation, whoever asks. `known` holds the facts."""
    trained, directed = statistics.known, both_directions(facts, statistics.relation_count)
    ranks = np.empty(len(directed))
    for relation, taken, asked in _by_relation(statistics, directed):
        answering = statistics.finder.queries_of(int(trained.inverse(relation)))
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
    ranks, merits = np.empty(len(directed)), np.zeros(statistics.entity_count, np.float32)
    for relation, taken, asked in _by_relation(statistics, directed):
        merits[:] = np.where(taken, 0, -1)
        asked = asked[np.argsort(directed[asked, 0], kind="stable")]
        for block in blocks(len(asked), max(_LEAST_QUERIES, _CELLS_AT_ONCE // len(taken))):
            rows = asked[block]
            entities, queries = np.unique(directed[rows, 0], return_inverse=True)
            relations = np.full_like(entities, relation)
            cosines = statistics.overlap.cosines(entities, relations)
            owners, known_answers = known.answers_to(entities, relations)
            owners, order = grouped(owners)
            filtered = Lists.of(owners, known_answers[order], len(entities))
            ahead = np.empty(len(rows))
            _count_ahead(
                queries, directed[rows, 2], entities, cosines, filtered, merits, int(taken.sum()), ahead
            )
            ranks[rows] = 1 + ahead
    return ranks


@loop(QUERIES)
def _count_ahead(
    queries: Ids,
    answers: Ids,
    askers: Ids,
    cosines: SparseRows,
    filtered: Lists,
    merits: Floats,
    taken_count: int,
    ahead: Floats,
) -> None:
    """How many rivals are ahead of each answer. `merits` are 0, or -1 for a type that is not taken."""
    for row in range(len(queries)):
        query = queries[row]
        overlapping = cosines.columns[cosines.bounds[query] : cosines.bounds[query + 1]]
        values, lifted = cosines.values[cosines.bounds[query] : cosines.bounds[query + 1]], 0
        for cell in range(len(values)):
            # Nothing overlaps more than the asker itself, which is no answer.
            if merits[overlapping[cell]] == 0 and overlapping[cell] != askers[query]:
                merits[overlapping[cell]], lifted = values[cell], lifted + 1
        target = merits[answers[row]]
        twice = (taken_count - lifted) * _halves(0, target) + (len(merits) - taken_count) * _halves(
            -1, target
        )
        for entity in filtered.items[
            filtered.starts[query] : filtered.starts[query] + filtered.counts[query]
        ]:
            twice -= _halves(merits[entity], target)
        for entity in overlapping:
            if merits[entity] > 0:
                twice, merits[entity] = twice + _halves(merits[entity], target), 0
        ahead[row] = twice / 2


@inlined
def _halves(rival: float, target: float) -> int:
    """A rival that is ahead counts for two halves, and a tie for one."""
    return int(rival > target) + int(rival >= target)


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
