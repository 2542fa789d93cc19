"""From a grid to the wanted columns: past titles and the header, without empty rows, and checked."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from intse.errors import IntseError, unknown
from intse.io import limits
from intse.io.grid import Grid, Texts, is_blank
from intse.io.headers import FACTS, HEADER_SEARCH_ROWS, Column, Layout, position_of, positions_named

log = logging.getLogger("intse")

CHOOSE = "Choose the head, relation and tail with --columns, by name or position."


@dataclass(frozen=True)
class Selection:
    grid: Grid
    columns: list[Texts]  # one a role, then the extra one
    kept: NDArray[np.bool_]  # which of the grid's rows these are
    has_header: bool

    def __len__(self) -> int:
        return len(self.columns[0])

    def place(self, row: int) -> str:
        return self.grid.place(int(np.flatnonzero(self.kept)[row]))

    def refuse_blanks(self, roles: Sequence[str]) -> None:
        for role, texts in zip(roles, self.columns, strict=False):
            if (blank := is_blank(texts)).any():
                raise IntseError(f"{self.place(int(blank.argmax()))}: the {role} is empty.")


def select(
    grid: Grid, layout: Layout, columns: Sequence[Column] | None = None, extra: Column | None = None
) -> Selection:
    """The columns for the layout's roles, and one more if `extra` names it."""
    if not grid.columns:
        grid = Grid(grid.origin, [[] for _ in layout.roles])
    columns = _checked(columns)
    start, header = _find_header(grid, layout, columns, extra)
    if columns and header is None and sorted(map(str, columns)) == sorted(FACTS.roles):
        columns = _positions_of_roles(columns)
    extras = [] if extra is None else [_position(grid, header, extra)]
    if columns:
        positions = [_position(grid, header, column) for column in columns]
    else:
        positions = _usual_positions(grid, layout, header, extras)
    positions += extras
    if len(set(positions)) < len(positions):
        raise IntseError(f"{grid.origin}: one column is chosen twice. {CHOOSE}")

    if grid.names is None:
        least = most = len(positions)
        if header is not None:
            least = max(at + 1 for at, name in enumerate(header) if name.strip())
            most = len(header)
        elif columns or layout.allows_more_columns:
            least, most = _filled_width(grid), len(grid.columns)
        _check_field_counts(grid, start, max(least, max(positions) + 1), max(most, max(positions) + 1))

    chosen = [grid.texts(position) for position in positions]
    kept = ~np.logical_and.reduce([is_blank(texts) for texts in chosen])
    kept[:start] = False
    if start and header:
        kept &= ~_header_repeats(grid, start, chosen, [header[at] for at in positions if at < len(header)])
    chosen = [texts[start:] if kept[start:].all() else texts.filter(kept) for texts in chosen]
    selection = Selection(grid, chosen, kept, header is not None)
    _check_label_lengths(selection)
    return selection


def _checked(columns: Sequence[Column] | None) -> Sequence[Column] | None:
    if columns is None:
        return None
    columns = columns.split(",") if isinstance(columns, str) else list(columns)
    if len(columns) != len(FACTS.roles):
        raise IntseError(f"Expected 3 columns, for head, relation and tail, but got {len(columns)}.")
    # "head,tail,relation" can only describe the file's order: nobody wants tails as relations.
    if sorted(map(str, columns)) == sorted(FACTS.roles) and columns[1] != "relation":
        return _positions_of_roles(columns)
    return columns


def _positions_of_roles(order: Sequence[Column]) -> list[Column]:
    return [order.index(role) + 1 for role in FACTS.roles]


def _find_header(
    grid: Grid, layout: Layout, columns: Sequence[Column] | None, extra: Column | None
) -> tuple[int, Sequence[str] | None]:
    """The first row below the header, and the header's cells."""
    if grid.names is not None or not layout.headers:
        return 0, grid.names
    given = [*(columns or []), *([] if extra is None else [extra])]
    names = [str(column) for column in given if position_of(column) is None]
    rows = grid.top_rows(HEADER_SEARCH_ROWS if grid.may_have_header else 1)

    def is_header(cells: Sequence[str]) -> bool:
        # Most of the names suffice, so that a misspelt one gets a suggestion.
        has_names = 2 * sum(bool(positions_named(name, cells)) for name in names) > len(names)
        return has_names or (grid.may_have_header and layout.is_header(cells))

    cells = next(filter(is_header, rows), None)
    if cells is None:
        return 0, None
    row = rows.index(cells)
    for above, title in enumerate(rows[:row]):
        if above not in grid.field_counts and _count_filled(title) >= _count_filled(cells):
            raise IntseError(
                f"{grid.place(row)}: this looks like a header, but {grid.unit} {above + 1} above it looks "
                "like data. Remove what is above the header, or put a header first."
            )
    if any(map(_count_filled, rows[:row])):
        log.info("%s: this is the header, and what is above it is skipped.", grid.place(row))
    return row + 1, cells[: grid.field_counts.get(row)]


def _count_filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _position(grid: Grid, header: Sequence[str] | None, column: Column) -> int:
    if (position := position_of(column)) is not None:
        if not 0 <= position < len(grid.columns):
            raise IntseError(f"{grid.origin} has columns 1 to {len(grid.columns)}, so no column {column}.")
        return position
    if header is None:
        raise IntseError(f"{grid.origin} has no header that names {column!r}. Give positions, from 1.")
    found = positions_named(str(column), header)
    if not found:
        raise IntseError(f"{grid.origin}: {unknown('column', str(column), header)}")
    if len(found) > 1:
        raise IntseError(f"{grid.origin} has {len(found)} columns named {column!r}. Give positions, from 1.")
    return found[0]


def _usual_positions(grid: Grid, layout: Layout, header: Sequence[str] | None, taken: list[int]) -> list[int]:
    """By the header if it is a usual one, and otherwise from the left."""
    count = len(layout.roles)
    free = [position for position in range(len(grid.columns)) if position not in taken]
    candidates = layout.positions_in(header or [])
    if all(candidates):
        if all(len(found) == 1 for found in candidates):
            return [found[0] for found in candidates]
    elif len(free) >= count:
        fits = header is None or len(free) == count or layout.allows_more_columns
        if fits and all(not found or at in found for at, found in zip(free, candidates, strict=False)):
            return free[:count]
    shown = f"the columns {', '.join(map(repr, header)):.200}" if header else f"{len(grid.columns)} columns"
    advice = CHOOSE if layout is FACTS and len(free) >= count else f"It needs: {', '.join(layout.roles)}."
    raise IntseError(f"{grid.origin} has {shown}. {advice}")


def _filled_width(grid: Grid) -> int:
    """The number of columns, less the empty ones that a trailing separator makes."""
    width = len(grid.columns)
    while width and is_blank(grid.texts(width - 1)).all():
        width -= 1
    return width


def _check_field_counts(grid: Grid, start: int, least: int, most: int) -> None:
    width = len(grid.columns)
    faults = {row: n for row, n in grid.field_counts.items() if row >= start and not least <= n <= width}
    for position in range(most, width):
        if (filled := ~is_blank(grid.texts(position))[start:]).any():
            faults[start + int(filled.argmax())] = position + 1
    if not faults:
        return
    row = min(faults)
    found = faults[row]
    if found > most:
        advice = "Quote labels that hold the separator. To skip an index column, use a header or --columns."
    elif found == 1:
        advice = "Separate fields with tabs, commas, semicolons or pipes. A title needs a header below it."
    else:
        advice = "Complete it or remove it."
    raise IntseError(
        f"{grid.place(row)}: found {found} field{'s' * (found != 1)}, expected {least}. {advice}"
    )


def _header_repeats(grid: Grid, start: int, chosen: list[Texts], names: list[str]) -> NDArray[np.bool_]:
    """Files that were joined end to end keep their headers."""
    matches = [pc.equal(texts, name).to_numpy() for texts, name in zip(chosen, names, strict=False)]
    repeats = np.logical_and.reduce(matches)
    repeats[: start + 1] = False  # right below the header, it can only be meant as a fact
    if repeats.any():
        log.warning("%s: skipped a repeat of the header.", grid.place(int(repeats.argmax())))
    return repeats


def _check_label_lengths(selection: Selection) -> None:
    for texts in selection.columns:
        if (pc.max(pc.binary_length(texts)).as_py() or 0) <= limits.MAX_LABEL_LENGTH:
            continue  # bytes are far quicker to count than characters
        row = pc.index(pc.greater(pc.utf8_length(texts), limits.MAX_LABEL_LENGTH), True).as_py()
        if row >= 0:
            raise IntseError(
                f"{selection.place(row)}: a label is longer than the limit of "
                f"{limits.MAX_LABEL_LENGTH:,} characters."
            )
