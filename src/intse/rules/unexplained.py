"""Explaining away: the part of an overlap that the asker's known answers do not account for.

A gene has the phenotypes of all its diseases. Those that none of its known diseases has point to one that is
missing, while those that they do have say little.
"""

import numpy as np

from intse.graph.answers import is_first
from intse.graph.graph import Facts, Ids
from intse.rules.arrays import Flags, Floats, grouped
from intse.rules.compiling import FACTS, inlined, loop
from intse.rules.lists import Lists, place_of, spread
from intse.rules.paths import Links, query_of
from intse.rules.statistics import GraphStatistics

_LEAST_CONFIDENCE = 0.8
_MOST_ANSWERS, _MOST_NEIGHBOURS = 32, 512  # of one query; more are sampled
_SEARCH_COST = 8  # of looking an item up, against reading the next


def unexplained_neighbours(statistics: GraphStatistics, directed: Facts) -> tuple[Floats, Floats]:
    """For each fact: how many of the asker's neighbours no other answer has, and how many of those it has.

    Both are zero for a relation whose askers do not take on their answers' neighbours.
    """
    unexplained, explained = np.zeros((2, len(directed)))
    rows = np.flatnonzero(_passes_neighbours_on(statistics)[directed[:, 1]])
    if not len(rows):
        return unexplained, explained
    finder, count = statistics.finder, statistics.entity_count
    # Candidates of one query share the work, but a known answer must not explain its own neighbours away.
    left_out = np.where(finder.holds(directed[rows]), directed[rows, 2], -1)
    queries = directed[rows, 0] * 2 * statistics.relation_count + directed[rows, 1]
    keys, order = grouped(queries * (count + 1) + left_out + 1)
    rows, left_out = rows[order], left_out[order]

    first_steps, second_steps = statistics.overlap.paths[directed[rows, 1], 0].T
    found = np.empty((2, len(rows)))
    _count_unexplained(
        directed[rows],
        is_first(keys),
        left_out,
        first_steps,
        finder.inverse(second_steps),
        finder.links,
        np.empty(_MOST_NEIGHBOURS, np.int64),
        np.empty(_MOST_ANSWERS, np.int64),
        np.zeros(count, bool),
        found,
    )
    unexplained[rows], explained[rows] = found
    return unexplained, explained


@loop(FACTS // 5)
def _count_unexplained(
    directed: Facts,
    is_new_query: Flags,
    left_out: Ids,
    first_steps: Ids,
    steps_back: Ids,
    links: Links,
    neighbour_room: Ids,
    answer_room: Ids,
    is_unexplained: Flags,
    found: Floats,
) -> None:
    neighbours, unexplained = neighbour_room[:0], 0
    for row in range(len(directed)):
        asker, relation, candidate = directed[row, 0], directed[row, 1], directed[row, 2]
        if is_new_query[row]:
            for neighbour in neighbours:
                is_unexplained[neighbour] = False
            neighbours = neighbour_room[: _sample_answers(links, asker, first_steps[row], neighbour_room)]
            for neighbour in neighbours:
                is_unexplained[neighbour] = True
            unexplained = len(neighbours)
            for answer in answer_room[: _sample_answers(links, asker, relation, answer_room)]:
                if answer != left_out[row]:
                    its_own = query_of(links, answer, steps_back[row])
                    unexplained -= _explained(links.answers, its_own, neighbours, is_unexplained, True)
        its_own = query_of(links, candidate, steps_back[row])
        found[0, row] = unexplained
        found[1, row] = _explained(links.answers, its_own, neighbours, is_unexplained, False)


@inlined
def _sample_answers(links: Links, entity: int, step: int, room: Ids) -> int:
    """Writes as many as there is room for, evenly spaced, and returns their number."""
    query = query_of(links, entity, step)
    count = links.answers.counts[query] if query >= 0 else 0
    taken = min(count, len(room))
    for place in range(taken):
        room[place] = links.answers.items[links.answers.starts[query] + spread(place, count, taken)]
    return taken


@inlined
def _explained(answers: Lists, query: int, neighbours: Ids, is_unexplained: Flags, for_good: bool) -> int:
    """How many of the unexplained neighbours answer this query. `for_good` then strikes them off."""
    if query < 0:
        return 0
    listed = answers.items[answers.starts[query] : answers.starts[query] + answers.counts[query]]
    is_short, count = len(listed) <= _SEARCH_COST * len(neighbours), 0
    for entity in listed if is_short else neighbours:
        if is_unexplained[entity] and (is_short or place_of(answers, query, entity) >= 0):
            is_unexplained[entity] = not for_good
            count += 1
    return count


def _passes_neighbours_on(statistics: GraphStatistics) -> Flags:
    """For each relation and inverse: whether an answer's neighbour is nearly always the asker's too."""
    first_steps, second_steps = statistics.overlap.paths[:, 0].T
    through_answer = np.column_stack([np.arange(len(first_steps)), statistics.finder.inverse(second_steps)])
    return (first_steps >= 0) & (
        statistics.rules.confidence_of(through_answer, first_steps) >= _LEAST_CONFIDENCE
    )
