"""For each row of a sparse table, the other rows that overlap it most."""

from collections.abc import Callable

import numpy as np

from intse.graph.graph import Ids
from intse.rules.arrays import Floats, SparseRows, places_in_runs

_MOST_WORK, _WORK_AT_ONCE = 500_000_000, 4_000_000  # pairs of rows that share a column
_CACHED_ROWS = 500_000  # past this, each pair costs several times as much
_LEVELS = 1 << 16  # of strength that sorting tells apart


def affordable_table(rows: Ids, columns: Ids, values: Floats, shape: tuple[int, int]) -> SparseRows:
    """The table, less its fullest columns if they would make the overlaps too many to count."""
    from scipy import sparse

    counts = np.bincount(columns, minlength=shape[1])
    order = np.argsort(counts, kind="stable")
    affordable = np.empty(len(counts), bool)
    affordable[order] = np.cumsum(counts[order] ** 2) <= _MOST_WORK // (1 if shape[0] < _CACHED_ROWS else 4)
    kept = affordable[columns]
    return sparse.csr_array((values[kept], (rows[kept], columns[kept])), shape, np.float32)


def strongest_overlaps(
    table: SparseRows, least: float, strength: Callable[[Floats, Ids], Floats], most: int
) -> tuple[Ids, Ids, Floats]:
    """Bounds of each row's partners, the partners, strongest first, and their overlaps of `least` or more.

    An overlap is the product of two rows. `strength` takes overlaps and partners to values from 0 to 1.
    """
    turned, count = table.T.tocsr(), table.shape[0]
    work = np.cumsum((table > 0) @ np.diff(turned.indptr).astype(np.int64) + _WORK_AT_ONCE // _LEVELS)
    found = []
    for some in np.split(np.arange(count), np.flatnonzero(np.diff(work // _WORK_AT_ONCE)) + 1):
        product = table[some] @ turned
        kept = np.flatnonzero(product.data >= least)
        rows = np.repeat(np.arange(len(some)), np.diff(np.searchsorted(kept, product.indptr)))
        partners, overlaps = product.indices[kept], product.data[kept]
        other = np.flatnonzero(some[rows] != partners)
        weakness = ((1 - strength(overlaps[other], partners[other])) * (_LEVELS - 1)).astype(np.int64)
        # Sorting one integer that holds the row, the strength and the place is far faster than an argsort.
        order = np.sort((rows[other] * _LEVELS + weakness) * len(kept) + other) % max(len(kept), 1)
        best = order[places_in_runs(rows[order]) < most]
        found.append((some[rows[best]], partners[best].astype(np.int32), overlaps[best]))
    rows, partners, overlaps = map(np.concatenate, zip(*found, strict=True))
    return np.searchsorted(rows, np.arange(count + 1)), partners, overlaps
