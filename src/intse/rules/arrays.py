"""Look-ups and groupings on whole arrays of integer keys."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from intse.graph.answers import concatenated_ranges, is_first
from intse.graph.graph import Ids

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Integers = NDArray[Any]  # of 32 bits where that saves memory, or of 64
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, or one that uses threads

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def scrambled(keys: Ids, bits: int) -> Ids:
    """A hash of so many bits."""
    return ((keys.view(np.uint64) * _GOLDEN_RATIO) >> np.uint64(64 - bits)).view(np.int64)


def find_sorted(keys: Ids, wanted: Ids) -> tuple[Ids, Ids]:
    """Which of the wanted keys are among these sorted ones, and where."""
    places = np.searchsorted(keys[:-1], wanted)
    rows = np.flatnonzero(keys[places] == wanted) if len(keys) else places[:0]
    return rows, places[rows]


def grouped(keys: Ids) -> tuple[Ids, Ids]:
    """The keys, which are not negative, in sorted order, and their places. Faster than an argsort."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return keys[order], order
    packed = keys << bits
    packed += np.arange(len(keys))
    packed.sort()
    return packed >> bits, packed & ((1 << bits) - 1)


def distinct(keys: Ids) -> tuple[Ids, Ids]:
    """As `np.unique` with its inverse, and faster."""
    keys, order = grouped(keys)
    firsts, owners = is_first(keys), np.empty_like(order)
    owners[order] = np.cumsum(firsts) - 1
    return keys[firsts], owners


def padded(values: NDArray[Any], length: int) -> NDArray[Any]:
    """A copy, with zeros after it."""
    return np.append(values, np.zeros(length - len(values), values.dtype))


def runs(keys: Ids) -> tuple[Ids, Ids]:
    """Where each run of equal keys starts, and its length."""
    starts = np.flatnonzero(is_first(keys))
    return starts, np.diff(starts, append=len(keys))


def places_in_runs(keys: Ids) -> Ids:
    """How many equal keys come just before each."""
    starts, counts = runs(keys)
    return np.arange(len(keys)) - np.repeat(starts, counts)


def best_in_groups(groups: Ids, values: Floats) -> tuple[Ids, Ids]:
    """An order by group, then by falling value, and the place in its group of each item in that order."""
    order = np.lexsort((-values, groups))
    return order, places_in_runs(groups[order])


def totals(groups: Ids, values: NDArray[Any], count: int) -> Floats:
    """The sum of each group's values."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)


def highest(groups: Ids, values: NDArray[Any], count: int) -> NDArray[Any]:
    """Of each group's values and zero."""
    best = np.zeros(count, values.dtype)
    np.maximum.at(best, groups, values)
    return best


def sampled_ranges(starts: Ids, counts: Ids, most: int) -> tuple[Ids, Ids]:
    """As `concatenated_ranges`, but a range of more than `most` items gives that many, evenly spaced."""
    if (counts <= most).all():
        return concatenated_ranges(starts, counts)
    taken = np.minimum(counts, most)
    owners, places = concatenated_ranges(np.zeros_like(starts), taken)
    return owners, starts[owners] + (places * (counts / np.maximum(taken, 1))[owners]).astype(np.int64)


def blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def blocks_of_work(work: Ids, most: int) -> Iterator[slice]:
    """Runs of items whose work adds up to about `most`."""
    cuts = np.flatnonzero(np.diff(np.cumsum(work) // most)) + 1
    return (slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(work)]) if stop > start)
