"""Which columns of a table are the head, the relation and the tail."""

import shlex
from collections.abc import Sequence

from intse.errors import IntseError
from intse.io.grid import is_blank
from intse.io.headers import (
    FACTS,
    MEASURES,
    Column,
    Layout,
    matching_ends,
    position_of,
    role_candidates,
    word,
)
from intse.io.marks import AFFIRMING, NEGATING, NO, YES
from intse.io.selection import Table

CHOOSE = "Choose the head, relation and tail with --columns, by name or position."
_DIRECTIONS = {"", "directed", "undirected", "mutual"}  # what Gephi calls an edge's type
# Beside the two ends of an edge, these cannot be its relation.
_EDGE_DETAILS = {"", *MEASURES, *AFFIRMING, *NEGATING}


def parsed_columns(columns: Sequence[Column] | None) -> Sequence[Column]:
    """The user's choice: three columns, two for an edge list, or none."""
    if columns is None:
        return ()
    columns = columns.split(",") if isinstance(columns, str) else list(columns)
    if len(columns) not in (2, 3):
        raise IntseError(
            f"Expected 3 columns, for head, relation and tail, or 2 for an edge list, but got {len(columns)}."
        )
    return columns


def are_meant_for(table: Table, columns: Sequence[Column]) -> bool:
    """Whether a choice of columns applies to this table, when it is one of several."""
    if not all(map(table.has, columns)):
        return False
    if any(position_of(column) is None for column in columns):
        return True
    if len(columns) == 2 and table.width == 3 and table.header is None:  # weighted edges, or facts?
        return any(value[-1:].isdigit() and value[:1] in "+-.0123456789" for value in table.sample(2))
    return not FACTS.is_header(table.header or ())


def given_positions(table: Table, columns: Sequence[Column]) -> list[int]:
    # "head,tail,relation" can only describe the file's order: nobody wants tails as relations.
    if sorted(map(str, columns)) == sorted(FACTS.roles) and (
        table.header is None or columns[1] != "relation"
    ):
        return [columns.index(role) for role in FACTS.roles]
    return [table.position(column) for column in columns]


def named_positions(table: Table, layout: Layout, taken: Sequence[int]) -> list[int] | None:
    """The columns that the header names, or None where it leaves them to their order."""
    header = table.header or ()
    heads, relations, tails = role_candidates(header)
    if not heads or not tails:
        return None
    others = [at for at in range(table.width) if at not in (*heads, *tails, *taken)]
    if len(relations) > 1 or (relations and word(header[relations[0]]) in ("type", "label")):
        idle = [at for at in relations if _holds_no_relations(table, at)]
        relations, others = ([at for at in found if at not in idle] for found in (relations, others))
    if len(heads) == len(tails) == 1:
        if len(relations) == 1:
            return [*heads, *relations, *tails]
        unexplained = [at for at in others if word(header[at]) not in _EDGE_DETAILS]
        if not relations and not unexplained and layout.least_width == 2:
            return [*heads, *tails]
        if (heads, unexplained, tails, table.width) == ([0], [1], [2], 3):
            return [0, 1, 2]
    raise _ambiguity(table, [heads, relations, tails])


def _holds_no_relations(table: Table, position: int) -> bool:
    """Whether a column that is named like the relation only gives directions, or marks rows as false."""
    values = table.sample(position)
    is_label = word(str(table.title(position))) == "label"
    return bool(values) and (values <= _DIRECTIONS or (is_label and values <= YES | NO | {""}))


def _ambiguity(table: Table, candidates: list[list[int]]) -> IntseError:
    header = list(table.header or ())

    def title(position: int) -> Column:
        return table.title(position) if header.count(header[position]) == 1 else position + 1

    causes = [
        f"The {role} could be {' or '.join(repr(title(at)) for at in found[:10]):.200}."
        if found
        else f"None is named as the {role}."
        for role, found in zip(FACTS.roles, candidates, strict=True)
        if len(found) != 1
    ]
    heads, relations, tails = candidates
    ends = matching_ends(header, heads[:10], tails[:10]) or [(heads[0], tails[0])]
    head, tail = map(title, ends[0])
    options = [as_option([head, title(at), tail]) for at in relations[:3]]
    options = options or [as_option([head, "RELATION", tail]), f"for one relation {as_option([head, tail])}"]
    return IntseError(
        f"{table.grid.origin} has the columns {table.listing()}. {' '.join(causes)}\n"
        f"Choose the head, relation and tail, as in {' or '.join(options)}"
    )


def as_option(columns: Sequence[Column]) -> str:
    return "--columns " + shlex.quote(",".join(map(str, columns))[:200])


def ordered_positions(table: Table, layout: Layout, taken: Sequence[int]) -> list[int]:
    """From the left, for a table that has just enough columns and no header that says otherwise."""
    grid = table.grid
    width = max(table.width, min(len(grid.columns), 3)) if table.header is None else table.width
    free = [position for position in range(width) if position not in taken]
    if table.header is None and len(free) == 4 and table.sample(free[3]) - {""} <= YES | NO:
        free.pop()  # it says which rows are true
    in_order = free if len(free) == 3 else [*free[:1], None, *free[1:]]
    named = role_candidates(table.header or ())
    agrees = all(not found or at in found for at, found in zip(in_order, named, strict=False))
    if layout.least_width <= len(free) <= 3 and agrees:
        return free
    if table.header is not None:
        raise IntseError(f"{grid.origin} has the columns {table.listing()}. {CHOOSE}")
    if len(free) < 3:
        raise IntseError(f"{grid.origin} has {len(free)} of the 3 columns: head, relation and tail.")
    row = int(is_blank(grid.texts(width - 1)).argmin())
    raise IntseError(
        f"{grid.place(row)}: found {width} fields, expected 3: {table.listing()}.\n"
        f"One may be an index column. {CHOOSE}"
    )
