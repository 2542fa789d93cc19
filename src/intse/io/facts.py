"""The facts in one table: which columns, which rows, and which of those are false."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pyarrow as pa

from intse.errors import IntseError
from intse.graph.graph import Triple
from intse.io import doubts
from intse.io.columns import CHOOSE, given_positions, named_positions, ordered_positions
from intse.io.grid import TEXT, Grid
from intse.io.headers import FACTS, Column, Layout, position_of, word
from intse.io.marks import MARK_NAMES, Marks, find_marks
from intse.io.rdf import Literal
from intse.io.selection import Condition, Selection, Table

log = logging.getLogger("intse")

EDGE = "linked_to"  # the relation of an edge list


@dataclass(frozen=True)
class FactTable:
    table: Table
    positions: list[int]  # of the head, relation and tail, or of the two ends of an edge
    where: list[Condition]
    rows: Selection  # head, relation, tail, and any extra column
    literals: list[Literal]
    extras: Sequence[int]

    @property
    def titles(self) -> tuple[Column | None, ...]:
        """The head, relation and tail columns. An edge list has None for the relation."""
        head, *relation, tail = map(self.table.title, self.positions)
        return head, relation[0] if relation else None, tail

    @property
    def other_positions(self) -> list[int]:
        return [at for at in range(self.table.width) if at not in (*self.positions, *self.extras)]

    @property
    def filtered_positions(self) -> list[int]:
        return [self.table.position(condition.column) for condition in self.where]

    @cached_property
    def marks(self) -> Marks:
        """Found only when asked for, since a reader that takes every row has no need to understand them."""
        return find_marks(self.table, self.rows, self.other_positions, self.filtered_positions)

    def true_rows(self, required: bool = False) -> Selection:
        rows = self.rows.only(~(self.marks.false | self.marks.undecided))
        if required and not len(rows):
            cause = f" where {' and '.join(map(str, self.where))}" if self.where else ""
            cause = ": every row is marked as false or has no verdict" if len(self.rows) else cause
            raise IntseError(f"{rows.grid.origin} has no facts{cause}.")
        return rows

    def false_triples(self) -> list[Triple]:
        return triples(self.rows.only(self.marks.false)) if self.marks.false.any() else []

    def summary(self, ignored_files: Sequence[str] = ()) -> str:
        """One line that says how the table was understood."""
        roles = [f"{role} {title!r}" for role, title in zip(FACTS.roles, self.titles, strict=True) if title]
        parts = [f"{self.rows.grid.origin}: read the columns {', '.join(roles)}"]
        if self.where:
            parts[0] += f", where {' and '.join(map(str, self.where))}"
        if len(rows := self.true_rows()):
            first = (f"{texts[0].as_py()!r:.80}" for texts in rows.columns[:3])
            parts.append(f"First fact: {', '.join(first)}")
        if self.marks.positions:
            titles = ", ".join(repr(self.table.title(at)) for at in self.marks.positions)
            parts.append(f"Rows marked as false by column {titles}: {self.marks.false.sum():,}")
            if self.marks.undecided.any():
                parts.append(f"Rows skipped for want of a verdict: {self.marks.undecided.sum():,}")
        used = self.filtered_positions + self.marks.positions
        if ignored := [repr(self.table.title(at)) for at in self.other_positions if at not in used]:
            parts.append(f"Ignored columns: {', '.join(ignored):.300}")
        if ignored_files:
            parts.append(f"Ignored files: {', '.join(ignored_files):.300}")
        return ". ".join(parts) + "."


def triples(rows: Selection) -> list[Triple]:
    return list(zip(*rows.lists()[:3], strict=True))


def read_rows(
    grid: Grid,
    columns: Sequence[Column],
    where: list[Condition],
    *,
    layout: Layout = FACTS,
    extra: Column | None = None,
    edge: str = EDGE,
    doubtful: bool = False,
) -> FactTable:
    """Every row, true or false. If `doubtful`, a file must look like the facts that it is taken for."""
    table = table_of_facts(grid, columns, where, layout, extra)
    extras = [] if extra is None else [table.position(extra)]
    positions = given_positions(table, columns) if columns else named_positions(table, layout, extras)
    is_by_order = positions is None
    positions = positions or ordered_positions(table, layout, extras)
    if len({*positions, *extras}) < len(positions) + len(extras):
        raise IntseError(f"{grid.origin}: one column is chosen twice. {CHOOSE}")

    rows = doubts.without_comments(table, table.select(positions, where), bool(columns))
    rows, literals = _without_literals(rows, positions)
    rows.check(FACTS.roles if len(positions) == 3 else ("head", "tail"), allow_blanks=layout is not FACTS)
    if doubtful and grid.may_have_header and table.header is None:
        doubts.check_first_line(rows, positions, bool(columns))
    if doubtful and is_by_order and (grid.may_have_header or grid.names):
        order = doubts.checked_order(rows)
        positions = [positions[at] for at in order]
        rows = replace(rows, columns=[rows.columns[at] for at in order])

    head, *relation, tail = rows.columns
    relation = relation or [pa.chunked_array([pa.repeat(pa.scalar(edge, TEXT), len(rows))])]
    rows = replace(rows, columns=[head, *relation, tail, *map(rows.cells, extras)])
    return FactTable(table, positions, where, rows, literals, extras)


def table_of_facts(
    grid: Grid,
    columns: Sequence[Column],
    where: Sequence[Condition],
    layout: Layout = FACTS,
    extra: Column | None = None,
) -> Table:
    """The columns that the user names show which row is the header."""
    table = Table.of(grid, layout, [*columns, *([] if extra is None else [extra])])
    if table.header is not None:
        return table
    if named := [condition.column for condition in where if position_of(condition.column) is None]:
        return Table.of(grid, layout, named)
    # Columns that are chosen by position say nothing of a header, but the name of a mark beside them does.
    chosen = set(map(position_of, columns))
    marks = [
        cell for at, cell in enumerate(table.first_row()) if at not in chosen and word(cell) in MARK_NAMES
    ]
    return Table.of(grid, layout, marks[:1]) if columns and marks else table


def _without_literals(rows: Selection, positions: Sequence[int]) -> tuple[Selection, list[Literal]]:
    """In RDF, an object that is a literal describes its subject, and is no entity."""
    if not rows.grid.languages:
        return rows, []
    languages = list(compress(rows.grid.languages[positions[-1]], rows.kept))
    is_literal = np.array([language is not None for language in languages], bool)
    if is_literal.any():
        log.warning(
            f"{rows.grid.origin}: skipped {is_literal.sum()} triples whose object is a literal, not an "
            "entity. Labels and descriptions among them become names and texts."
        )
    columns = rows.only(is_literal).lists()
    literals = zip(*columns, compress(languages, is_literal), strict=True)
    return rows.only(~is_literal), list(literals) if len(columns) == 3 else []
