"""Where a type of path leads from a given entity."""

import numpy as np

from intse.graph.graph import Ids
from intse.rules import paths
from intse.rules.arrays import Floats, Integers
from intse.rules.compiling import QUERIES, inlined, loop
from intse.rules.lists import Lists, spread
from intse.rules.paths import Links, PathFinder, query_of

_GOLDEN_RATIO = 0.6180339887498949


def follow(finder: PathFinder, starts: Ids, steps: Ids, most: int) -> tuple[Lists, Floats]:
    """By at most `most` ways on from any entity, and `most` squared in all.

    Gives each start's distinct ends, in no order, and how many they stand for where some ways were not taken.
    """
    count, room = len(starts), most**2
    ends = Lists(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count * room, np.int32))
    walks, weights = np.empty((finder.longest + 1, room, 3), np.int64), np.empty((finder.longest + 1, room))
    places, estimates = np.zeros(finder.entity_count, np.int32), np.empty(count)
    _follow(
        starts, steps, finder.links, finder.degrees, paths.HUB, most, walks, weights, places, ends, estimates
    )
    return ends, estimates


@loop(16 * QUERIES)
def _follow(
    starts: Ids,
    steps: Ids,
    links: Links,
    degrees: Ids,
    hub: int,
    most: int,
    walks: Ids,
    weights: Floats,
    places: Integers,
    ends: Lists,
    estimates: Floats,
) -> None:
    """At each depth, a walk is its last entity, its place at the depth before, and the query that goes on."""
    size = 0
    for row in range(len(starts)):
        length = 1
        while length < steps.shape[1] and steps[row, length] >= 0:
            length += 1
        walks[0, 0, 0], weights[0, 0], count = starts[row], 1, 1
        for depth in range(length):
            going = 0
            for walk in range(count):
                entity = walks[depth, walk, 0]
                is_blocked = depth > 0 and length > 2 and degrees[entity] > hub
                walks[depth, walk, 2] = -1 if is_blocked else query_of(links, entity, steps[row, depth])
                going += int(walks[depth, walk, 2] >= 0)
            count = _step_on(links.answers, walks, weights, depth, count, min(most, most**2 // max(going, 1)))

        ends.starts[row] = size
        for walk in range(count):
            end = walks[length, walk, 0]
            if places[end]:  # an end that even the sample reaches twice suggests no others that it missed
                weights[length, places[end] - 1], weights[length, walk] = 1, 0
            else:
                places[end], ends.items[size] = walk + 1, end
                size += 1
        ends.counts[row], estimates[row] = size - ends.starts[row], 0
        for walk in range(count):
            places[walks[length, walk, 0]] = 0
            estimates[row] += weights[length, walk]


@inlined
def _step_on(answers: Lists, walks: Ids, weights: Floats, depth: int, count: int, ways: int) -> int:
    """Lists the walks of the next depth, and returns their number."""
    size = 0
    for walk in range(count):
        query = walks[depth, walk, 2]
        if query < 0:
            continue
        # Walks that all took the same ways would soon only retrace their steps.
        phase = (walk + (depth + 1) * walks[depth, walk, 0]) * _GOLDEN_RATIO
        phase = int(256 * (phase - int(phase))) / 256
        taken = min(answers.counts[query], ways)
        weight = weights[depth, walk] * answers.counts[query] / taken
        for way in range(taken):
            end = answers.items[answers.starts[query] + spread(way + phase, answers.counts[query], taken)]
            level, earlier = depth, walk
            while level >= 0 and walks[level, earlier, 0] != end:
                level, earlier = level - 1, walks[level, earlier, 1]
            if level < 0:
                walks[depth + 1, size, 0], walks[depth + 1, size, 1] = end, walk
                weights[depth + 1, size] = weight
                size += 1
    return size
