"""Tables of the user's own vectors: a label, then its numbers in many columns or as a list in one."""

import logging
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from intse.errors import IntseError
from intse.io.grid import Grid, is_among, is_blank
from intse.io.lookalikes import are_known
from intse.io.sources import Source, single_grid
from intse.io.tables import LAYOUT

log = logging.getLogger("intse")

_NUMBER = re.compile(r"[^\s,;\[\]()]+")
_BRACKET = re.compile(r"[\[\]()]")


def read_vectors(
    source: Source, labels: Collection[str], encoding: str | None = None
) -> dict[str, NDArray[np.float32]]:
    """Those of these labels. So a header needs no finding: it is a row of some other label."""
    grid = single_grid(source.items() if isinstance(source, Mapping) else source, LAYOUT, encoding)
    if len(grid.columns) < 2:
        raise IntseError(f"{grid.origin} has no vectors. Each row is a label, then its numbers.")
    label_position, value_positions = _positions(grid, labels)
    names = grid.texts(label_position)
    rows = np.flatnonzero(are_known(grid.origin, names, labels))
    if not len(rows):
        raise IntseError(
            f"{grid.origin} has no vector for a label of this graph. Each row is a label, then its numbers."
        )

    is_alone = len(value_positions) == 1
    values = np.hstack([_numbers(grid, position, rows, is_alone) for position in value_positions])
    vectors: dict[str, NDArray[np.float32]] = {}
    for row, label, vector in zip(rows.tolist(), names.take(rows).to_pylist(), values, strict=True):
        if not np.array_equal(vectors.setdefault(label, vector), vector):
            raise IntseError(f"{grid.place(row)}: {label!r:.80} already has another vector.")
    log.info(f"Read {len(vectors):,} vectors of {values.shape[1]:,} numbers from {grid.origin}.")
    return vectors


def _positions(grid: Grid, labels: Collection[str]) -> tuple[int, list[int]]:
    """Of the labels and the numbers. Beside a column of lists there may be any others."""
    lists = [at for at, cells in enumerate(grid.columns) if any(map(_is_list, _as_python(cells[:10])))]
    others = [at for at in range(len(grid.columns)) if at not in lists]
    if lists and others:
        return max(others[::-1], key=lambda at: is_among(grid.texts(at), labels).sum()), lists
    has_trailing_separator = len(grid.columns) > 2 and is_blank(grid.texts(len(grid.columns) - 1)).all()
    return 0, list(range(1, len(grid.columns) - has_trailing_separator))


def _is_list(cell: Any) -> bool:
    return np.iterable(cell) and not isinstance(cell, str | bytes)


def _as_python(cells: Any) -> Any:
    return cells.to_numpy(zero_copy_only=False) if isinstance(cells, pa.Array | pa.ChunkedArray) else cells


def _numbers(grid: Grid, position: int, rows: NDArray[np.int64], is_alone: bool) -> NDArray[np.float32]:
    """(rows, numbers) from one column. Beside others, a list needs brackets, since 0,5 may be one number."""
    column = _as_python(grid.columns[position])
    cells = column[rows] if isinstance(column, np.ndarray) else [column[row] for row in rows]
    if (plain := _finite(cells)) is not None:
        return plain.reshape(len(rows), -1)
    vectors: list[NDArray[np.float32]] = []
    for row, cell in zip(rows.tolist(), cells, strict=True):
        is_listed = isinstance(cell, str) and (is_alone or _BRACKET.search(cell))
        vector = _finite(_NUMBER.findall(cell) if is_listed else cell)
        if vector is None:
            raise IntseError(
                f"{grid.place(row)}, column {position + 1}: expected finite numbers, not {cell!r:.80}. "
                "Write them as in 1200.5."
            )
        if vectors and vector.size != vectors[0].size:
            raise IntseError(f"{grid.place(row)}: found {vector.size} numbers, expected {vectors[0].size}.")
        vectors.append(vector.ravel())
    return np.stack(vectors)


def _finite(cells: Any) -> NDArray[np.float32] | None:
    try:
        with np.errstate(over="ignore"):
            numbers = np.asarray(cells, np.float32)
    except ValueError, TypeError, OverflowError:
        return None
    return numbers if numbers.size and np.isfinite(numbers).all() else None
