"""Columns that mark some rows as false."""

import logging
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from intse.errors import IntseError
from intse.io.grid import Mask, is_among
from intse.io.headers import MEASURES, word
from intse.io.selection import Selection, Table

log = logging.getLogger("intse")

_ACCEPTED = {"accept", "accepted", "approve", "approved", "correct", "right", "positive", "ok"}
_REJECTED = {"reject", "rejected", "incorrect", "wrong", "negated", "refuted"}
YES = {"1", "+1", "1.0", "true", "t", "yes", "y", *_ACCEPTED}
NO = {"0", "0.0", "-1", "-1.0", "false", "f", "no", "n", "not", "negative", *_REJECTED}
_MISSING = {"", "-", "na", "n/a", "nan", "none", "null"}

# Names of columns in which yes means false, in which no does, and in which either might.
NEGATING = {
    prefix + name
    for prefix in ("", "is")
    for name in ("negation", "negative", "not", "false", "excluded", "absent", "invalid", *_REJECTED)
}
AFFIRMING = {"label", "verdict", "truth", "groundtruth", "y", "exists", "holds"} | {
    prefix + name for prefix in ("", "is") for name in ("true", "correct", "valid", "positive", "accepted")
}
MARK_NAMES = (NEGATING | AFFIRMING) - YES - NO | {"negated", "qualifier"}  # that no value spells
_UNCLEAR = {"status", "flag", "class", "polarity", "sign", "verified", "confirmed", "decision", "assertion"}
_KNOWN = {"", "index", "known", "directed", *MEASURES}  # to mean something else
_NOT = re.compile(r"not($|\|)")  # a qualifier: NOT, or NOT|enables
FEW = 12  # a column with more values than this is not a mark, unless its name says so


@dataclass(frozen=True)
class Marks:
    positions: list[int]  # of the columns that were understood
    false: Mask
    undecided: Mask  # rows that await a verdict


def find_marks(table: Table, rows: Selection, others: Collection[int], settled: Collection[int]) -> Marks:
    """What the `others` columns say of the rows. Those that the user has `settled` are never asked about."""
    marks = Marks([], np.zeros(len(rows), bool), np.zeros(len(rows), bool))
    for position in others:
        title = table.title(position)
        name = word(title) if isinstance(title, str) else None
        if name not in NEGATING and not _is_qualifier(name) and not 0 < len(table.sample(position)) <= FEW:
            continue
        cells = rows.cells(position)
        plain = {text: text.strip().casefold() for text in cells.unique().to_pylist()}
        values = set(plain.values())
        is_only = len(others) == 1 and position == table.width - 1
        if name is None and is_only and len(values - YES - NO) == 1 and len(rows) > 2:
            values = {plain[text] for text in cells[1:].unique().to_pylist()}  # the first may be a header
        false_values = _false_values(name, values, is_only)
        if false_values is None and position not in settled:
            shown = ", ".join(map(repr, sorted(plain)[:FEW]))
            option = "--where " + shlex.quote(f"{title}=VALUE")
            raise IntseError(
                f"{table.grid.origin}: the column {title!r} may mark rows as false, but its meaning is "
                f"unclear. It has {shown:.200}.\nSay which rows are facts with {option}, once for each value."
            )
        if false_values == set() and _is_yes_or_no(values) and position not in settled and name not in _KNOWN:
            log.warning(
                "%s: the column %r says yes or no, and is ignored. If it marks false rows, use --where.",
                *(table.grid.origin, title),
            )
        if false_values is None or not (false_values or name in NEGATING | AFFIRMING):
            continue
        marks.positions.append(position)
        marks.false[is_among(cells, (text for text in plain if plain[text] in false_values))] = True
        if name == "verdict" and values & (YES | NO):
            marks.undecided[is_among(cells, (text for text in plain if not plain[text]))] = True
    return marks


def _is_yes_or_no(values: set[str]) -> bool:
    return values <= YES | NO and bool(values & YES) and bool(values & NO)


def _is_qualifier(name: str | None) -> bool:
    return name is not None and ("qualifier" in name or "modifier" in name)


def _false_values(name: str | None, values: set[str], is_only: bool) -> set[str] | None:
    """The values that mark a row as false, or None where only the user can tell."""
    if name in NEGATING:
        marking = values & {*YES - _ACCEPTED, "not", "x", name}
        return marking if values - marking <= _MISSING | {"0", "0.0", "false", "f", "no", "n"} else None
    if nots := set(filter(_NOT.match, values)):
        return nots if name is None or _is_qualifier(name) or values - nots <= _MISSING else None
    if name == "verdict" and values == {""}:
        return None
    noes, is_two_way = values & NO, values <= YES | NO
    if not noes:
        is_half_understood = name == "verdict" and values & YES and not values <= YES | {""}
        return None if is_half_understood else set()
    if name in AFFIRMING:
        return noes if is_two_way or (name == "verdict" and values <= YES | NO | {""}) else None
    if name is None and is_only and is_two_way:
        return noes if values & YES else None
    if noes & _REJECTED:
        return noes if is_two_way else None
    is_like_a_label = name is None or "-1" in values or (is_only and "0" in values)
    if name in _UNCLEAR or (name not in _KNOWN and is_like_a_label and _is_yes_or_no(values)):
        return None
    return set()
