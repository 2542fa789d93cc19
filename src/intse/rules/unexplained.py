"""Explaining away: the part of an overlap that the asker's known answers do not account for.

A gene has the phenotypes of all its diseases. Those that none of its known diseases has point to one that is
missing, while those that they do have say little.
"""

import numpy as np

from intse.graph.answers import concatenated_ranges
from intse.graph.graph import Facts, Ids
from intse.rules.arrays import Flags, Floats, sampled_ranges, totals
from intse.rules.statistics import GraphStatistics

_LEAST_CONFIDENCE = 0.8
_MOST_ANSWERS, _MOST_NEIGHBOURS = 32, 512  # of one query; more are sampled


def unexplained_neighbours(statistics: GraphStatistics, directed: Facts) -> tuple[Floats, Floats]:
    """For each fact: how many of the asker's neighbours no other answer has, and how many of those it has.

    Both are zero for a relation whose askers do not take on their answers' neighbours.
    """
    unexplained, explained = np.zeros((2, len(directed)))
    facts = np.flatnonzero(_passes_neighbours_on(statistics)[directed[:, 1]])
    if not len(facts):
        return unexplained, explained
    finder, (entities, relations, answers) = statistics.finder, directed[facts].T
    # Candidates of one query share the work, but a known answer must not explain its own neighbours away.
    left_out = np.where(finder.holds(directed[facts]), answers, -1)
    span, count = 2 * statistics.relation_count, statistics.entity_count
    keys = (entities * span + relations) * (count + 1) + left_out + 1
    _, firsts, owners = np.unique(keys, return_index=True, return_inverse=True)
    counts, neighbours = _unexplained_by_query(
        statistics, entities[firsts], relations[firsts], left_out[firsts]
    )

    rows, places = concatenated_ranges((np.cumsum(counts) - counts)[owners], counts[owners])
    second_steps = statistics.overlap.paths[relations[rows], 0, 1]
    has_it = finder.holds(np.column_stack([neighbours[places], second_steps, answers[rows]]))
    unexplained[facts], explained[facts] = counts[owners], totals(rows, has_it, len(facts))
    return unexplained, explained


def _unexplained_by_query(
    statistics: GraphStatistics, entities: Ids, relations: Ids, left_out: Ids
) -> tuple[Ids, Ids]:
    """How many neighbours each query has that none of its answers has, and all of those in a row."""
    known, (first_steps, second_steps) = statistics.known, statistics.overlap.paths[relations, 0].T
    queries, links = sampled_ranges(*known.ranges(entities, first_steps), _MOST_NEIGHBOURS)
    neighbours = known.answers[links]
    starts, counts = known.ranges(entities, relations)
    pairs, links = sampled_ranges(starts[queries], counts[queries], _MOST_ANSWERS)
    answers = known.answers[links]
    has_it = statistics.finder.holds(
        np.column_stack([neighbours[pairs], second_steps[queries[pairs]], answers])
    )
    is_left = totals(pairs, has_it & (answers != left_out[queries[pairs]]), len(neighbours)) == 0
    return np.bincount(queries[is_left], minlength=len(entities)), neighbours[is_left]


def _passes_neighbours_on(statistics: GraphStatistics) -> Flags:
    """For each relation and inverse: whether an answer's neighbour is nearly always the asker's too."""
    first_steps, second_steps = statistics.overlap.paths[:, 0].T
    through_answer = np.column_stack([np.arange(len(first_steps)), statistics.finder.inverse(second_steps)])
    return (first_steps >= 0) & (
        statistics.rules.confidence_of(through_answer, first_steps) >= _LEAST_CONFIDENCE
    )
