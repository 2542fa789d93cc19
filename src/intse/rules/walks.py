"""Every walk of one or two steps, and the paths that two of them make when they meet."""

from typing import Any, NamedTuple

import numpy as np

from intse.graph.answers import AnswerIndex, concatenated_ranges
from intse.graph.graph import Facts, Ids
from intse.rules.arrays import Flags, Integers
from intse.rules.compiling import FACTS, LOOK_UPS, inlined, loop
from intse.rules.lists import Lists, first_at_least, listing, place_of, spread

_PATHS_EXPECTED = 128  # for a fact; if there are more, they are sought twice


class Walks(NamedTuple):
    ends: Lists  # for each first entity
    steps: Integers  # (walks, length)
    middles: Integers  # of walks of two steps

    def replaced(self, is_new: Flags, new: Walks) -> Walks:
        """With the walks from some entities, and from any after the last, taken from `new`."""
        steps, middles = np.vstack([self.steps, new.steps]), np.append(self.middles, new.middles)
        return Walks(self.ends.replaced(is_new, new.ends), steps, middles)


def one_step_walks(known: AnswerIndex, relation_count: int) -> Walks:
    # Sorting one integer that holds both ends and the step is far faster than an argsort.
    step_bits, end_bits = (2 * relation_count).bit_length(), known.entity_count.bit_length()
    firsts = np.repeat(known.entities, known.counts)
    keys = firsts << end_bits
    keys += known.answers
    keys <<= step_bits
    keys += np.repeat(known.relations, known.counts)
    if (is_loop := firsts == known.answers).any():
        keys, firsts = keys[~is_loop], firsts[~is_loop]
    keys.sort()
    steps = keys.astype(np.int32) & ((1 << step_bits) - 1)
    keys >>= step_bits
    ends = keys.astype(np.int32) & ((1 << end_bits) - 1)
    return Walks(Lists.of(firsts, ends, known.entity_count), steps[:, None], np.empty(0, np.int32))


def two_step_walks(links: Walks, entities: Ids, hub: int) -> Walks:
    """From these sorted entities, through any that has at most `hub` links."""
    starts, degrees, neighbours = links.ends
    rows, first = concatenated_ranges(starts[entities], degrees[entities])
    middles = neighbours[first]
    owners, second = concatenated_ranges(starts[middles], np.where(degrees <= hub, degrees, 0)[middles])
    firsts, ends = entities[rows[owners]], neighbours[second]
    onwards = np.flatnonzero(firsts != ends)
    order = onwards[np.argsort((firsts * len(degrees) + ends)[onwards], kind="stable")]
    steps = np.hstack([links.steps[first[owners[order]]], links.steps[second[order]]])
    return Walks(Lists.of(firsts[order], ends[order], len(degrees)), steps, middles[owners[order]])


def direct_paths(links: Walks, facts: Facts) -> Ids:
    """(2, paths): the row and the code of each link from a head to its tail."""
    return listing(lambda found: _list_links(facts, links, found), 2, 4 * len(facts))


@loop(3 * FACTS)
def _list_links(facts: Facts, links: Walks, found: Ids) -> int:
    size, ends = 0, links.ends
    for row in range(len(facts)):
        head, tail = facts[row, 0], facts[row, 2]
        place = place_of(ends, head, tail)
        while 0 <= place < ends.starts[head] + ends.counts[head] and ends.items[place] == tail:
            if size < found.shape[1]:
                found[0, size], found[1, size] = row, links.steps[place, 0] + 1
            size, place = size + 1, place + 1
    return size


def joined_paths(
    first: Walks, second: Walks, facts: Facts, degrees: Ids, relation_count: int, hub: int, most: int
) -> Ids:
    """(1 + length, paths): the row, code and inner entities of each path made of a walk from either end."""
    meetings = np.empty((most, 3), np.int64)
    return listing(
        lambda found: _list_paths(facts, first, second, degrees, relation_count, hub, meetings, found),
        1 + first.steps.shape[1] + second.steps.shape[1],
        _PATHS_EXPECTED * len(facts),
    )


def _look_ups(facts: Facts, _first: Walks, second: Walks, *others: Any) -> int:
    *_, meetings, _ = others
    return int(np.minimum(second.ends.counts[facts[:, ::2]].min(1), len(meetings)).sum())


@loop(LOOK_UPS, _look_ups)
def _list_paths(
    facts: Facts,
    first: Walks,
    second: Walks,
    degrees: Ids,
    relation_count: int,
    hub: int,
    meetings: Ids,
    found: Ids,
) -> int:
    size, most, inner_count = 0, len(meetings), len(found) - 2
    for row in range(len(facts)):
        # The search starts at the near end, which has fewer links, and looks the rest of the way up.
        is_turned = degrees[facts[row, 0]] < degrees[facts[row, 2]]
        far, near = (facts[row, 2], facts[row, 0]) if is_turned else (facts[row, 0], facts[row, 2])
        met, total = _meet(first.ends, far, second.ends, near, meetings)
        for meeting in range(0, met, max(1, (total + most - 1) // most)):
            right, start, count = meetings[meeting, 0], meetings[meeting, 1], meetings[meeting, 2]
            for place in range(min(count, most)):
                left = start + spread(place, count, min(count, most))
                middle = second.ends.items[right]
                after_far = first.middles[left] if inner_count > 1 else middle
                before_near = second.middles[right] if inner_count > 2 else middle
                is_simple = after_far != near and before_near != far and after_far != before_near
                if inner_count > 1 and not (is_simple and degrees[middle] <= hub):
                    continue
                if size < found.shape[1]:
                    found[0, size], found[2 + inner_count // 2, size] = row, middle
                    if is_turned:
                        found[1, size] = _code(second, right, first, left, relation_count)
                        found[2, size], found[-1, size] = before_near, after_far
                    else:
                        found[1, size] = _code(first, left, second, right, relation_count)
                        found[2, size], found[-1, size] = after_far, before_near
                size += 1
    return size


@inlined
def _meet(first: Lists, far: int, second: Lists, near: int, meetings: Ids) -> tuple[int, int]:
    """Notes each walk from `near`, with the range of those from `far` that end where it does.

    Returns how many it noted, and how many pairs of walks they make.
    """
    start, count = first.starts[far], first.counts[far]
    taken = 0 if far == near or count == 0 else min(second.counts[near], len(meetings))
    for place in range(taken):  # apart from the next loop, so that the searches overlap in the processor
        right = second.starts[near] + spread(place, second.counts[near], taken)
        meetings[place, 0] = right
        meetings[place, 1] = first_at_least(first.items, start, count, second.items[right])
    met = total = 0
    for place in range(taken):
        right, left, same = meetings[place, 0], meetings[place, 1], 0
        while left + same < start + count and first.items[left + same] == second.items[right]:
            same += 1
        if same:
            meetings[met, 0], meetings[met, 1], meetings[met, 2] = right, left, same
            met, total = met + 1, total + same
    return met, total


@inlined
def _code(from_head: Walks, head_walk: int, from_tail: Walks, tail_walk: int, relation_count: int) -> int:
    """The tail's walk is taken backwards. A path's last step is its code's highest digit."""
    base, code = 2 * relation_count + 1, 0
    for place in range(from_tail.steps.shape[1]):
        step = int(from_tail.steps[tail_walk, place])
        code = code * base + 1 + (step + relation_count if step < relation_count else step - relation_count)
    for place in range(from_head.steps.shape[1] - 1, -1, -1):
        code = code * base + 1 + int(from_head.steps[head_walk, place])
    return code
