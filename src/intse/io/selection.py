"""From a grid to the wanted rows and columns: past titles, comments and the header, and checked."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intse.cells import restored
from intse.errors import IntseError, unknown
from intse.io import limits
from intse.io.grid import TEXT, Grid, Mask, Texts, is_among, is_blank
from intse.io.headers import HEADER_SEARCH_ROWS, Column, Layout, position_of, positions_named

log = logging.getLogger("intse")

SAMPLE_ROWS = 10_000
MOST_LEADING_COMMENTS = 1000


@dataclass(frozen=True)
class Condition:
    column: str
    value: str
    is_equal: bool

    def __str__(self) -> str:
        return f"{self.column}{'=' if self.is_equal else '!='}{self.value}"


def conditions(where: Sequence[str] | str | None) -> list[Condition]:
    parsed = []
    for text in [where] if isinstance(where, str) else where or ():
        column, sign, value = str(text).partition("=")
        if not sign or not column.strip("! "):
            raise IntseError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE, not {text!r:.80}.")
        parsed.append(Condition(column.removesuffix("!").strip(), value.strip(), not column.endswith("!")))
    return parsed


@dataclass(frozen=True)
class Selection:
    """Some rows of some columns."""

    grid: Grid
    columns: list[Texts]
    kept: Mask  # which of the grid's rows these are

    def __len__(self) -> int:
        return len(self.columns[0])

    def place(self, row: int) -> str:
        return self.grid.place(int(np.flatnonzero(self.kept)[row]))

    def lists(self) -> list[list[str]]:
        return [texts.to_pylist() for texts in self.columns]

    def cells(self, position: int) -> Texts:
        """These rows of any column of the grid."""
        return self.grid.texts(position).filter(self.kept)

    def only(self, wanted: Mask) -> Selection:
        if wanted.all():
            return self
        kept = self.kept.copy()
        kept[self.kept] = wanted
        return Selection(self.grid, [texts.filter(wanted) for texts in self.columns], kept)

    def check(self, roles: Sequence[str], allow_blanks: bool = False) -> None:
        """Refuse empty and overlong labels in the first columns, which have these roles."""
        for role, texts in zip(roles, self.columns, strict=False):
            if not allow_blanks and (blank := is_blank(texts)).any():
                hint = " For an edge list, use --columns 1,2." * bool(role == "tail" and blank.all())
                raise IntseError(f"{self.place(int(blank.argmax()))}: the {role} is empty.{hint}")
            if (pc.max(pc.binary_length(texts)).as_py() or 0) <= limits.MAX_LABEL_LENGTH:
                continue  # bytes are far quicker to count than characters
            row = pc.index(pc.greater(pc.utf8_length(texts), limits.MAX_LABEL_LENGTH), True).as_py()
            if row >= 0:
                raise IntseError(
                    f"{self.place(row)}: a label is longer than the limit of "
                    f"{limits.MAX_LABEL_LENGTH:,} characters."
                )


@dataclass(frozen=True)
class Table:
    """A grid, with its header found."""

    grid: Grid
    header: Sequence[str] | None = None
    start: int = 0  # the first row below the header

    @classmethod
    def of(cls, grid: Grid, layout: Layout, mentioned: Sequence[Column] = ()) -> Table:
        """The header is a usual one for the layout, or the row that names the `mentioned` columns."""
        if not grid.columns:
            return cls(Grid(grid.origin, [[] for _ in layout.roles]))
        if grid.names is not None:
            return cls(grid, grid.names)
        names = [str(column) for column in mentioned if position_of(column) is None]
        depth = HEADER_SEARCH_ROWS + min(len(grid.comments or ()), MOST_LEADING_COMMENTS)
        rows = grid.top_rows(depth if grid.may_have_header else 1)

        def is_header(cells: Sequence[str]) -> bool:
            # Most of the names suffice, so that a misspelt one gets a suggestion.
            has_names = 2 * sum(bool(positions_named(name, cells)) for name in names) > len(names)
            return has_names or (grid.may_have_header and layout.is_header(cells))

        cells = next(filter(is_header, rows), None)
        if cells is None:
            return cls(grid)
        row = rows.index(cells)
        titles = {above: title for above, title in enumerate(rows[:row]) if not title[0].startswith("#")}
        for above, title in titles.items():
            if above not in grid.field_counts and _count_filled(title) >= _count_filled(cells):
                raise IntseError(
                    f"{grid.place(row)}: this looks like a header, but {grid.unit} {above + 1} above it "
                    "looks like data. Remove what is above the header, or put a header first."
                )
        if any(map(_count_filled, titles.values())):
            log.info("%s: this is the header, and what is above it is skipped.", grid.place(row))
        return cls(grid, cells[: grid.field_counts.get(row)], row + 1)

    @cached_property
    def width(self) -> int:
        """The number of columns, less the empty ones that a trailing separator makes."""
        if self.header is not None:
            return max((at + 1 for at, name in enumerate(self.header) if name.strip()), default=0)
        width = len(self.grid.columns)
        while width and not self.sample(width - 1) - {""} and is_blank(self.grid.texts(width - 1)).all():
            width -= 1
        return width

    def title(self, position: int) -> Column:
        """What --columns would call the column."""
        names = self.header or ()
        return names[position] if position < len(names) and names[position].strip() else position + 1

    def first_row(self) -> Sequence[str]:
        """The header or, without one, the first of the fullest rows at the top."""
        rows = self.grid.top_rows(HEADER_SEARCH_ROWS) if self.header is None else [self.header]
        return max(rows, key=_count_filled, default=())

    def listing(self) -> str:
        return f"{', '.join(map(repr, self.first_row())):.600}"

    def sample(self, position: int) -> set[str]:
        """The values near the top of a column, without case or stray spaces. Empty if it is not text."""
        try:
            texts = self.grid.texts(position, self.start + SAMPLE_ROWS)[self.start :]
        except IntseError:
            return set()
        return {text.strip().casefold() for text in texts.unique().to_pylist()}

    def has(self, column: Column) -> bool:
        if (position := position_of(column)) is not None:
            return position < self.width
        return bool(positions_named(str(column), self.header or ()))

    def position(self, column: Column) -> int:
        origin, count = self.grid.origin, len(self.grid.columns)
        if (position := position_of(column)) is not None:
            if not 0 <= position < count:
                raise IntseError(f"{origin} has columns 1 to {count}, so no column {column}.")
            return position
        if self.header is None:
            raise IntseError(
                f"{origin} has no header that names {column!r}. It begins {self.listing()}. "
                "Give those names, or positions from 1."
            )
        found = positions_named(str(column), self.header)
        if not found:
            raise IntseError(f"{origin}: {unknown('column', str(column), self.header)}")
        if len(found) > 1:
            raise IntseError(f"{origin} has {len(found)} columns named {column!r}. Give positions, from 1.")
        return found[0]

    def select(
        self, positions: Sequence[int], where: Sequence[Condition] = (), exact_width: int | None = None
    ) -> Selection:
        """The rows that have something in these columns, and that meet the conditions."""
        if self.grid.names is None:
            least = exact_width or self.width
            most = exact_width or len(self.header or self.grid.columns)
            self._check_field_counts(max(least, max(positions) + 1), max(most, max(positions) + 1))
        chosen = [self.grid.texts(position) for position in positions]
        blank = is_blank(chosen[0])
        for texts in chosen[1:]:
            if blank.any():
                blank &= is_blank(texts)
        kept = ~blank & ~self._header_repeats(positions)
        kept[: self.start] = False
        kept &= self._meeting(where)
        chosen = [texts[self.start :] if kept[self.start :].all() else texts.filter(kept) for texts in chosen]
        if self.grid.is_inert:
            chosen = [pa.chunked_array([list(map(restored, texts.to_pylist()))], TEXT) for texts in chosen]
        return Selection(self.grid, chosen, kept)

    def _meeting(self, where: Sequence[Condition]) -> Mask | bool:
        """A row must have one of the values that = gives its column, and none that != does."""
        allowed: dict[int, Mask] = {}
        meets: Mask | bool = True
        for condition in where:
            position = self.position(condition.column)
            texts = self.grid.texts(position)
            values = texts[self.start :].unique().to_pylist()
            spellings = [value for value in values if value.strip() == condition.value]
            # Programs write one truth value as True, TRUE or true.
            if not spellings or condition.value.casefold() in ("true", "false"):
                spellings = [text for text in values if text.strip().casefold() == condition.value.casefold()]
            if not spellings:
                log.warning(
                    "%s: no row has %.80r as its %s.", self.grid.origin, condition.value, condition.column
                )
            matches = is_among(texts, spellings)
            if condition.is_equal:
                allowed[position] = matches | allowed.get(position, False)
            else:
                meets &= ~matches
        for matches in allowed.values():
            meets &= matches
        return meets

    def _check_field_counts(self, least: int, most: int) -> None:
        grid, start, width = self.grid, self.start, len(self.grid.columns)
        faults = {row: n for row, n in grid.field_counts.items() if row >= start and not least <= n <= width}
        for position in range(most, width):
            if (filled := ~is_blank(grid.texts(position))[start:]).any():
                faults[start + int(filled.argmax())] = position + 1
        if not faults:
            return
        row = min(faults)
        found = faults[row]
        if found > most:
            advice = "Quote labels that hold the separator, or add a header that names every column."
        elif found == 1:
            advice = (
                "Separate fields with tabs, commas, semicolons or pipes. A title needs a header below it."
            )
        else:
            advice = "Complete it or remove it."
        raise IntseError(
            f"{grid.place(row)}: found {found} field{'s' * (found != 1)}, expected {least}. {advice}"
        )

    def _header_repeats(self, positions: Sequence[int]) -> Mask | np.bool_:
        """Files that were joined end to end keep their headers."""
        compared = range(self.width) if self.grid.is_inert else [at for at in positions if at < self.width]
        if not self.start or not self.header or not compared:
            return np.False_
        repeats = np.logical_and.reduce([is_among(self.grid.texts(at), [self.header[at]]) for at in compared])
        repeats[: self.start + 1] = False  # right below the header, it can only be meant as a fact
        if repeats.any():
            log.warning("%s: skipped a repeat of the header.", self.grid.place(int(repeats.argmax())))
        return repeats


def _count_filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)
