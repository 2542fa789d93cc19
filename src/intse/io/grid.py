"""Rows and columns as a source holds them, before any is known to be a header or a fact."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from intse.errors import IntseError
from intse.io import limits
from intse.io.files import reporting

Mask = NDArray[np.bool_]
TEXT = pa.large_string()
type Texts = pa.ChunkedArray  # of TEXT, with "" for a missing value


@dataclass(frozen=True)
class Grid:
    origin: str
    columns: Sequence[Any]  # Arrow arrays or Python sequences, turned into text only if chosen
    names: Sequence[str] | None = None  # where the source keeps them apart from its rows
    unit: str = "row"  # or "line"
    may_have_header: bool = False
    field_counts: Mapping[int, int] = field(default_factory=dict)  # of rows that are too short or too long
    comments: frozenset[int] | None = None  # the # lines that cannot be rows; None if no line may be one
    is_inert: bool = False  # whether intse wrote it, with apostrophes before formulas
    # RDF only. For each column and row, the language of a literal ("" for none), or None for an entity.
    languages: Mapping[int, Sequence[str | None]] = field(default_factory=dict)

    def texts(self, position: int, row_count: int | None = None) -> Texts:
        with reporting(self.origin, pa.ArrowException, UnicodeError):
            return _as_texts(self.columns[position][:row_count])

    def top_rows(self, count: int) -> list[tuple[str, ...]]:
        columns = (self.texts(position, count).to_pylist() for position in range(len(self.columns)))
        return list(zip(*columns, strict=True))

    def place(self, row: int) -> str:
        """Where a row is, as the user's editor would count."""
        number = row + 1
        if self.unit == "line":  # quoted fields may span lines
            number += sum(
                pc.sum(pc.count_substring(cells[:row], "\n")).as_py() or 0 for cells in self.columns
            )
        return f"{self.origin}, {self.unit} {number}"


def is_blank(texts: Texts) -> Mask:
    return pc.or_(pc.equal(pc.binary_length(texts), 0), pc.utf8_is_space(texts)).to_numpy()


def is_among(texts: Texts, values: Iterable[str]) -> Mask:
    return pc.is_in(texts, pa.array(list(values), TEXT)).to_numpy()


def _as_texts(cells: Any) -> Texts:
    if isinstance(cells, pa.Array):
        cells = pa.chunked_array([cells])
    if isinstance(cells, pa.ChunkedArray):
        kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        if kind in (TEXT, pa.string(), pa.string_view()) or pa.types.is_integer(kind):
            if pa.types.is_dictionary(cells.type):  # Arrow cannot look up string views, so convert first
                cells = cells.cast(pa.dictionary(cells.type.index_type, TEXT))
            return cells.cast(TEXT).fill_null("")
        cells = cells.to_pylist()  # so that 7.0 or a date reads as it prints in Python
    return pa.chunked_array([[cell if type(cell) is str else _as_text(cell) for cell in cells]], TEXT)


def _as_text(cell: object) -> str:
    if cell is None or (isinstance(cell, float | np.floating) and np.isnan(cell)):
        return ""
    if type(cell).__name__ in ("NAType", "NaTType"):  # pandas' missing values, without importing it
        return ""
    return cell.decode() if isinstance(cell, bytes) else str(cell)


def grid_of_table(table: Any, origin: str) -> Grid:
    """From pandas, or any table that Arrow can read, such as Polars'."""
    if hasattr(table, "iloc"):  # column by column, since Arrow refuses one that mixes numbers and text
        columns = [
            pa.array(cells) if cells.dtype == "string" or cells.dtype.kind in "iu" else cells.array
            for _, cells in table.items()
        ]
        return Grid(origin, columns, [str(name) for name in table.columns])
    table = pa.table(table)
    return Grid(origin, table.columns, table.column_names)


def grid_of_rows(rows: Iterable[Any], origin: str) -> Grid:
    """From sequences, or from mappings of column name to value."""
    rows = list(rows)
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(chain.from_iterable(rows))
        limits.check_shape(origin, len(rows), len(names), size=20 * sum(map(len, rows)))
        return Grid(origin, [[row.get(name) for row in rows] for name in names], [*map(str, names)])
    for number, row in enumerate(rows, 1):
        if type(row) is not tuple and (isinstance(row, str | bytes | set | Mapping) or not np.iterable(row)):
            raise IntseError(f"{origin}, row {number}: expected a tuple or list, not {row!r:.80}.")
    rows = list(map(tuple, rows))
    width = max(map(len, rows), default=0)
    limits.check_shape(origin, len(rows), width, size=20 * sum(map(len, rows)))
    short = {number: len(row) for number, row in enumerate(rows) if 0 < len(row) < width}
    return Grid(origin, list(zip_longest(*rows)), field_counts=short)
