"""For each row of a sparse table, the other rows that overlap it most."""

from typing import Any

import numpy as np

from intse.graph.graph import Ids
from intse.rules.arrays import Floats, Integers, Map, blocks
from intse.rules.compiling import QUERIES, loop
from intse.rules.lists import Lists, SparseRows, add_list

Table = Any  # a scipy.sparse.csr_array

_MOST_WORK = 500_000_000  # pairs of rows that share a column
_CACHED_ROWS = 500_000  # past this, each pair costs several times as much
_BLOCKS = 16  # of rows, for threads to share


def affordable_table(rows: Ids, columns: Ids, values: Floats, shape: tuple[int, int]) -> Table:
    """The table, less its fullest columns if they would make the overlaps too many to count."""
    from scipy import sparse

    counts = np.bincount(columns, minlength=shape[1])
    order = np.argsort(counts, kind="stable")
    affordable = np.empty(len(counts), bool)
    affordable[order] = np.cumsum(counts[order] ** 2) <= _MOST_WORK // (1 if shape[0] < _CACHED_ROWS else 4)
    kept = affordable[columns]
    return sparse.csr_array((values[kept], (rows[kept], columns[kept])), shape, np.float32)


def strongest_overlaps(table: Table, least: float, scales: Floats, most: int, each: Map = map) -> SparseRows:
    """Each row's overlaps of `least` or more with its partners, the strongest first.

    An overlap is the product of two rows. Its strength is that times the partner's scale.
    """
    turned, count, scales = table.T.tocsr(), table.shape[0], scales.astype(np.float32)
    rows, columns = _lists(table), _lists(turned)

    def of_block(block: slice) -> SparseRows:
        own = np.arange(block.start, block.stop)
        room = most * np.count_nonzero(rows.counts[block]) + 1
        bounds, sums = np.zeros(len(own) + 1, np.int64), np.zeros(count, np.float32)
        found = SparseRows(bounds, np.empty(room, np.int32), np.empty(room, np.float32))
        touched = np.empty(count + 1, np.int32)
        _list_strongest(
            own, scales, rows, table.data, columns, turned.data, least, most, sums, touched, found
        )
        return SparseRows(bounds, found.columns[: bounds[-1]].copy(), found.values[: bounds[-1]].copy())

    parts = list(each(of_block, blocks(count, count // _BLOCKS + 1)))
    bounds = np.cumsum(np.concatenate([[0], *(np.diff(part.bounds) for part in parts)]))
    return SparseRows(
        bounds, np.hstack([part.columns for part in parts]), np.hstack([part.values for part in parts])
    )


def _lists(table: Table) -> Lists:
    bounds = table.indptr.astype(np.int64)
    return Lists(bounds[:-1], np.diff(bounds), table.indices.astype(np.int32, copy=False))


@loop(QUERIES)
def _list_strongest(
    own_rows: Ids,
    scales: Floats,
    rows: Lists,
    row_values: Floats,
    columns: Lists,
    column_values: Floats,
    least: float,
    most: int,
    sums: Floats,
    touched: Integers,
    found: SparseRows,
) -> None:
    bounds, partners, overlaps = found
    for number, row in enumerate(own_rows):
        count, first, size = 0, bounds[number], bounds[number]
        for cell in range(rows.starts[row], rows.starts[row] + rows.counts[row]):
            count = add_list(columns, rows.items[cell], row_values[cell], column_values, sums, touched, count)
        for partner in touched[:count]:
            overlap, sums[partner] = sums[partner], 0
            if overlap < np.float32(least) or partner == row:
                continue
            # An insertion sort, from which the weakest drops out.
            place, strength = size, overlap * scales[partner]
            while place > first and overlaps[place - 1] * scales[partners[place - 1]] < strength:
                partners[place], overlaps[place] = partners[place - 1], overlaps[place - 1]
                place -= 1
            partners[place], overlaps[place] = partner, overlap
            size = min(size + 1, first + most)
        bounds[number + 1] = size
