"""Look-ups and groupings on whole arrays of integer keys."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from intse.graph.answers import concatenated_ranges, is_first
from intse.graph.graph import Ids

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
SparseRows = Any  # a scipy.sparse.csr_array

_EMPTY, _SHARED = -1, -2
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def scrambled(keys: Ids, bits: int) -> Ids:
    """A hash of so many bits."""
    return ((keys.view(np.uint64) * _GOLDEN_RATIO) >> np.uint64(64 - bits)).view(np.int64)


class KeyIndex:
    """Finds keys among sorted, distinct ones. By bisection, until enough are sought to repay a hash table."""

    def __init__(self, keys: Ids) -> None:
        self.keys = keys
        self._bits = (4 * len(keys) + 1).bit_length()
        self._sought = 0

    @cached_property
    def _places(self) -> NDArray[np.int32]:
        slots, places = scrambled(self.keys, self._bits), np.arange(len(self.keys), dtype=np.int32)
        table = np.full(1 << self._bits, _EMPTY, np.int32)
        table[slots] = places
        table[slots[table[slots] != places]] = _SHARED
        return table

    def find(self, wanted: Ids) -> tuple[Ids, Ids]:
        """Which of the wanted keys are here, and where."""
        self._sought += len(wanted)
        if self._sought < len(self.keys) // 4:
            slots = np.full(len(wanted), _SHARED, np.int32)
        else:
            slots = self._places.take(scrambled(wanted, self._bits))
        rows = np.flatnonzero(slots != _EMPTY)
        wanted, places = wanted.take(rows), slots.take(rows).astype(np.int64)
        shared = np.flatnonzero(places == _SHARED)
        places[shared] = np.searchsorted(self.keys[:-1], wanted[shared])
        found = np.flatnonzero(self.keys.take(places) == wanted)
        return rows.take(found), places.take(found)

    def has(self, wanted: Ids) -> Flags:
        found = np.zeros(len(wanted), bool)
        found[self.find(wanted)[0]] = True
        return found

    def values(self, wanted: Ids, column: NDArray[Any]) -> NDArray[Any]:
        """The column's entry for each wanted key, or zero."""
        rows, places = self.find(wanted)
        values = np.zeros(len(wanted), column.dtype)
        values[rows] = column[places]
        return values


class PatchedKeyIndex(KeyIndex):
    """Another index, but for some distinct keys that are new or have moved to these places."""

    def __init__(self, base: KeyIndex, keys: Ids, places: Ids) -> None:
        order = np.argsort(keys, kind="stable")
        self._base, self._patch, self._patch_places = base, KeyIndex(keys[order]), places[order]

    def find(self, wanted: Ids) -> tuple[Ids, Ids]:
        places = np.full(len(wanted), _EMPTY)
        rows, found = self._base.find(wanted)
        places[rows] = found
        rows, found = self._patch.find(wanted)
        places[rows] = self._patch_places[found]
        rows = np.flatnonzero(places != _EMPTY)
        return rows, places[rows]


def pair_keys(first: Ids, second: Ids) -> Ids:
    """One key for two ids, which does not depend on how many ids there are."""
    return (first << 32) + second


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


def highest(groups: Ids, values: Floats, count: int) -> Floats:
    """Of each group's values and zero."""
    best = np.zeros(count, values.dtype)
    np.maximum.at(best, groups, values)
    return best


def sampled_ranges(
    starts: Ids, counts: Ids, most: int | Ids, phases: Floats | None = None
) -> tuple[Ids, Ids]:
    """As `concatenated_ranges`, but a range of more than `most` items gives that many, evenly spaced.

    `phases` moves each range's sample on, by a share of its spacing.
    """
    if (counts <= most).all():
        return concatenated_ranges(starts, counts)
    taken = np.minimum(counts, most)
    owners, offsets = concatenated_ranges(np.zeros_like(starts), taken)
    places = offsets if phases is None else offsets + phases[owners]
    return owners, starts[owners] + (places * (counts / np.maximum(taken, 1))[owners]).astype(np.int64)


def blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def blocks_of_work(work: Ids, most: int) -> Iterator[slice]:
    """Runs of items whose work adds up to about `most`."""
    cuts = np.flatnonzero(np.diff(np.cumsum(work) // most)) + 1
    return (slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(work)]) if stop > start)
