"""Many sorted lists in one array, and sparse tables: what the compiled loops read and write."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from intse.graph.graph import Ids
from intse.rules.arrays import Flags, Floats, Integers
from intse.rules.compiling import CELLS, LOOK_UPS, inlined, loop


class Lists(NamedTuple):
    starts: Ids
    counts: Ids
    items: Integers

    @classmethod
    def of(cls, owners: Ids, items: Integers, count: int) -> Lists:
        """From items that are sorted by their list, and then by value."""
        counts = np.bincount(owners, minlength=count)
        return cls(np.cumsum(counts) - counts, counts, items)

    def places(self, owners: Ids, wanted: Ids) -> Ids:
        """Where each wanted item is in its owner's list, or -1."""
        places = np.empty(len(owners), np.int64)
        _find(owners, wanted, self, places)
        return places

    def replaced(self, is_new: Flags, new: Lists) -> Lists:
        """With some lists, and any after the last, taken from `new`. Its items follow these."""
        starts, counts = new.starts + len(self.items), new.counts.copy()
        kept = np.flatnonzero(~is_new)
        starts[kept], counts[kept] = self.starts[kept], self.counts[kept]
        return Lists(starts, counts, np.append(self.items, new.items))


class SparseRows(NamedTuple):
    """A table of positive values. A row's columns are distinct, and in no order."""

    bounds: Ids
    columns: Integers
    values: Floats

    @property
    def rows(self) -> Ids:
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    def dense(self, width: int) -> Floats:
        table = np.zeros((len(self.bounds) - 1, width), np.float32)
        table[self.rows, self.columns] = self.values
        return table


@inlined
def first_at_least(items: Integers, start: int, count: int, wanted: int) -> int:
    """In a list that is not empty; its last place if all are less."""
    while count > 1:
        half = count >> 1
        gap = np.int64(items[np.uint64(start + half - 1)]) - wanted
        # All ones if the gap is negative. A comparison would become a branch that cannot be guessed.
        start += half & int(gap >> 62)
        count -= half
    return start


@inlined
def place_of(lists: Lists, owner: int, wanted: int) -> int:
    """-1 if the item is not in the owner's list, or there is no such list."""
    if owner < 0 or owner >= len(lists.counts) or lists.counts[owner] == 0:
        return -1
    place = first_at_least(lists.items, lists.starts[owner], lists.counts[owner], wanted)
    return place if lists.items[place] == wanted else -1


@inlined
def spread(place: float, count: int, taken: int) -> int:
    """Where an item of an evenly spaced sample is, among all `count`."""
    return int(place) if count == taken else int(place * (count / taken))


@loop(LOOK_UPS)
def _find(owners: Ids, wanted: Ids, lists: Lists, places: Ids) -> None:
    for row in range(len(owners)):
        places[row] = place_of(lists, owners[row], wanted[row])


def summed_lists(
    rows: Ids, owners: Ids, weights: Floats, lists: Lists, values: Floats | None, shape: tuple[int, int]
) -> SparseRows:
    """For each row, which are sorted, the weighted sum of its owners' lists. An item has a value, or 1."""
    sizes = np.minimum(np.bincount(rows, lists.counts[owners], shape[0]), shape[1])
    room = int(sizes.sum()) + 1
    table = SparseRows(np.zeros(shape[0] + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
    bounds, sums = np.searchsorted(rows, np.arange(shape[0] + 1)), np.zeros(shape[1], np.float32)
    values = sums[:0] if values is None else values
    _sum_lists(table.columns, owners, weights.astype(np.float32), bounds, lists, values, sums, table)
    return SparseRows(table.bounds, table.columns[: table.bounds[-1]], table.values[: table.bounds[-1]])


@loop(CELLS)
def _sum_lists(
    touched: Integers,
    owners: Ids,
    weights: Floats,
    bounds: Ids,
    lists: Lists,
    values: Floats,
    sums: Floats,
    table: SparseRows,
) -> None:
    size = 0
    for row in range(len(bounds) - 1):
        for term in range(bounds[row], bounds[row + 1]):
            size = add_list(lists, owners[term], weights[term], values, sums, touched, size)
        for cell in range(table.bounds[row], size):
            column = np.uint64(table.columns[cell])
            table.values[cell], sums[column] = sums[column], 0
        table.bounds[row + 1] = size


@inlined
def add_list(
    lists: Lists, owner: int, weight: Any, values: Floats, sums: Floats, touched: Integers, size: int
) -> int:
    """Adds to the dense `sums`, and notes the columns that were zero after the `size` already `touched`."""
    start = lists.starts[owner]
    for place in range(start, start + lists.counts[owner] * (weight > 0)):
        column = np.uint64(lists.items[np.uint64(place)])
        touched[np.uint64(size)] = column
        size += int(sums[column] == 0)
        sums[column] += weight * values[np.uint64(place)] if len(values) else weight
    return size


def summaries(rows: Ids, values: Floats, count: int) -> Floats:
    """(3, count): how many values each row has, their sum, and the highest of them and zero."""
    found = np.zeros((3, count), np.float32)
    _summarise(rows, values.astype(np.float32, copy=False), found)
    return found


@loop(LOOK_UPS)
def _summarise(rows: Ids, values: Floats, found: Floats) -> None:
    for place in range(len(rows)):
        row = rows[place]
        found[0, row] += 1
        found[1, row] += values[place]
        found[2, row] = max(found[2, row], values[place])


def listing(fill: Callable[[Ids], int], width: int, room: int) -> Ids:
    """(width, found) from a loop that writes as many columns as fit, and returns how many it found."""
    while (count := fill(found := np.empty((width, room), np.int64))) > room:
        room = count
    return found[:, :count]
