"""Files whose columns have no telling names, and whose rows do not look like the facts they would become."""

import logging
import re
from collections.abc import Sequence

import pyarrow.compute as pc

from intse.errors import IntseError
from intse.io.columns import as_option
from intse.io.grid import is_among, is_blank
from intse.io.headers import role_candidates
from intse.io.selection import Selection, Table

log = logging.getLogger("intse")

AS_GIVEN, RELATION_LAST, RELATION_FIRST, WEIGHTED = (0, 1, 2), (0, 2, 1), (1, 0, 2), (0, 1)
ROWS_TO_DOUBT_A_FIRST_LINE = 3
_STRETCHES, _STRETCH_ROWS = 100, 100
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def sampled_rows(count: int) -> list[slice]:
    """Stretches from the whole of a file, which may be sorted."""
    step = max(count // _STRETCHES, _STRETCH_ROWS)
    return [slice(start, start + _STRETCH_ROWS) for start in range(0, count, step)]


def _sample(rows: Selection, skipped: int = 0) -> list[list[str]]:
    stretches = sampled_rows(len(rows) - skipped)
    columns = [texts[skipped:] for texts in rows.columns]
    return [[text for part in stretches for text in texts[part].to_pylist()] for texts in columns]


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(min(len(one), len(other)), 1)


def likely_order(*columns: Sequence[str]) -> tuple[int, ...]:
    """Where the head, relation and tail seem to be. Relations are few, and heads recur as tails."""
    if len(columns) == 2:
        return (0, 1)
    first, middle, last = map(set, columns)
    if len(middle) < 3:
        return AS_GIVEN
    ends_meet, middle_meets_first = _overlap(first, last) > 0.1, _overlap(first, middle) >= 0.5
    are_numbers = all(map(_NUMBER.fullmatch, last))
    has_fractions = are_numbers and any(float(text.replace(",", ".")) % 1 for text in last)
    if has_fractions and not ends_meet and (middle_meets_first or len(middle) > 20):
        return WEIGHTED
    if middle_meets_first and not ends_meet and (are_numbers or len(last) < len(middle)):
        return RELATION_LAST
    last_are_few = 4 * len(last) <= len(middle) and 2 * len(last) <= len(first)
    if last_are_few and (not ends_meet or _overlap(first, middle) > 0.1 or are_numbers):
        return RELATION_LAST
    if _overlap(middle, last) >= 0.5 and not first & (middle | last) and len(first) < len(middle):
        return RELATION_FIRST
    return AS_GIVEN


def checked_order(rows: Selection) -> tuple[int, ...]:
    """The columns to read, unless another order is likelier and only the user can tell."""
    sample = _sample(rows)
    order = likely_order(*sample)
    if order == AS_GIVEN or len(sample) == 2:
        return order
    if order == WEIGHTED and _overlap(set(sample[0]), set(sample[1])) >= 0.5:
        return order
    if order == RELATION_FIRST:
        cause = "the first column looks like the relation. If so, use --columns 2,1,3."
    elif order == WEIGHTED:
        cause = "the last column looks like a weight. If so, use --columns 1,2."
    elif all(map(_NUMBER.fullmatch, sample[2])):
        cause = "the last column looks like a weight or the relation. Use --columns 1,2 or --columns 1,3,2."
    else:
        cause = "the last column looks like the relation. If so, use --columns 1,3,2."
    raise IntseError(f"{rows.grid.origin}: {cause}\nTo read the file as it is, use --columns 1,2,3.")


def check_first_line(rows: Selection, positions: Sequence[int], is_chosen: bool) -> None:
    """A first line that shares no label with the rest may be a header. Only the user can tell."""
    if len(rows) < ROWS_TO_DOUBT_A_FIRST_LINE:
        return
    first = [texts[0].as_py() for texts in rows.columns]
    last = len(first) - 1
    searches = [(1, 1), (0, 0), (last, last), (0, last), (last, 0)]
    if any(pc.index(rows.columns[column][1:], first[cell]).as_py() >= 0 for column, cell in searches):
        return
    rest = _sample(rows, skipped=1)
    named = role_candidates(first)
    order = range(len(first)) if is_chosen else likely_order(*rest)
    if order == RELATION_LAST and all(map(_NUMBER.fullmatch, rest[2])):
        order = WEIGHTED
    if len(first) == 3 and len(named[1]) == 1 and not is_chosen:
        head, tail = (at for at in range(3) if at not in named[1])
        order = (
            (tail, named[1][0], head) if tail in named[0] or head in named[2] else (head, named[1][0], tail)
        )
    advice = f"If it is a header, use {as_option([first[at] for at in order])}"
    labels_recur = any(len(texts[1:].unique()) <= 0.7 * (len(rows) - 1) for texts in rows.columns)
    if labels_recur and not is_chosen:
        raise IntseError(
            f"{rows.place(0)} may be a header, since its labels occur nowhere else. {advice}\n"
            f"To read the file as it is, use {as_option([at + 1 for at in positions])}"
        )
    log.warning("%s was read as a fact, though its labels occur nowhere else. %s", rows.place(0), advice)


def without_comments(table: Table, rows: Selection, is_chosen: bool) -> Selection:
    """A line that starts with # and has all its fields is a fact that was disabled, or one about a #tag."""
    if table.grid.comments is None:
        return rows
    starts = rows.cells(0)
    hashed = pc.starts_with(starts, "#").to_numpy()
    if not hashed.any():
        return rows
    # A spreadsheet pads a comment with empty fields.
    padded = hashed & is_blank(rows.columns[1]) & is_blank(rows.columns[-1])
    tags = set(starts.filter(hashed & ~padded).to_pylist())
    tails = rows.columns[-1]
    if not tags or is_among(tails, tags).any() or 2 * (hashed & ~padded).sum() > len(rows):
        return rows.only(~padded)
    place = rows.place(int((hashed & ~padded).argmax()))
    if table.grid.comments or padded.any() or all(tag[1:2] in ("", " ") for tag in tags):
        log.warning("%s starts with #, and is skipped as a comment (%d in all).", place, hashed.sum())
        return rows.only(~hashed)
    bare = {tag[1:] for tag in tags}
    if not is_chosen and (is_among(starts, bare) | is_among(tails, bare)).any():
        raise IntseError(
            f"{place} starts with #, so it could be a comment or a fact. If such lines are comments, put a "
            "line with only # at the top of the file. To read them as facts, give --columns, such as 1,2,3."
        )
    log.warning("%s starts with #, and is read as a fact. A comment has a space after the #.", place)
    return rows
