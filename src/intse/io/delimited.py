"""TSV and CSV: work out the separator and the quoting, then let Arrow parse."""

import csv
import io
import re
from codecs import BOM_UTF8
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from intse.errors import IntseError
from intse.io import limits
from intse.io.files import File
from intse.io.grid import TEXT, Grid
from intse.io.headers import is_saved_result

SEPARATORS = "\t,;|"
SAMPLE_BYTES = 100_000  # within the csv module's limit on a field
SAMPLE_ROWS = 200
BLOCK_BYTES = 2**20  # a line must fit in one of Arrow's blocks
_QUOTED = rb'"(?:[^"]++|"")*+"'
_SEPARATOR_LINE = re.compile(rb'"?sep=([\t -~])"?[,;]*(?=[\r\n])')  # Excel's
# A byte-order mark at the start of a line, but not within quotes, is where two files were joined.
_JOINT = re.compile(rb"((?<![^\t,;|\r\n\xbf])%s)|(?<=[\r\n])%s" % (_QUOTED, BOM_UTF8))


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool

    def parse(self, text: str) -> list[list[str]]:
        rows = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
        )
        return list(islice(filter(_has_text, rows), SAMPLE_ROWS))

    def fit(self, sample: str) -> tuple[float, float]:
        """The shares of rows that agree on three fields or more, if most do, and on two or more."""
        rows = self.parse(sample)
        wide_share = _usual_width(rows, 3)[1]
        return wide_share if wide_share >= 0.5 else 0, _usual_width(rows, 2)[1]


def _has_text(fields: list[str]) -> bool:
    return any(map(str.strip, fields))


def _count_lines(content: bytes) -> int:
    return 1 + max(content.count(b"\n"), content.count(b"\r"))


def _place(file: File, content: bytes, offset: int) -> str:
    return f"{file.origin}, line {_count_lines(content[:offset])}"


def grid_of_text(file: File, content: bytes, least_width: int) -> Grid:
    if BOM_UTF8 in content:
        content = _JOINT.sub(rb"\1", content)
    if (nul := content.find(b"\0")) >= 0:
        raise IntseError(f"{_place(file, content, nul)}: this is not text, since it has a NUL character.")
    is_inert = is_saved_result(re.split("[\t,;]", re.split("[\r\n]", _sample(content))[0].replace('"', "")))
    if stated := _SEPARATOR_LINE.match(content):
        dialect, content = Dialect(stated[1].decode(), True), content[stated.end() :]
    else:
        dialect = _dialect(file, content, least_width, is_csv=is_inert or file.suffix == ".csv")
    if _is_padded(dialect, _sample(content)):
        content = _without_padding(content, dialect.separator)
    if dialect.quoted and (fault := _first_bad_quote(content, dialect.separator)) is not None:
        raise IntseError(
            f"{_place(file, content, fault)}: a field opens a quote that does not close at its end. "
            'Write a quote inside a label as two, in a quoted field: "9"" pan".'
        )
    width, _ = _usual_width(dialect.parse(_sample(content)), least_width)
    line_count = _count_lines(content)
    limits.check_shape(file.origin, line_count, width, len(content))
    if file.is_packed:
        limits.check_unpacked_size(file.origin, line_count * width * limits.CELL_BYTES)
    try:
        grid = _parse(file, content or b"\n", dialect, width)
    except (pa.ArrowInvalid, csv.Error) as error:
        longest = max(re.finditer(rb"[^\r\n]+", content), key=lambda line: line.end() - line.start())
        raise IntseError(
            f"{_place(file, content, longest.start())}: the row is too long. "
            f"A label may have {limits.MAX_LABEL_LENGTH:,} characters."
        ) from error
    # A program that quotes its first field, or intse itself, writes a # only as part of a label.
    may_have_comments = b"#" in content and width > 1 and not is_inert and not content.startswith(b'"')
    return replace(grid, is_inert=is_inert, comments=grid.comments if may_have_comments else None)


def _sample(content: bytes) -> str:
    """The first lines, without the comments at the top."""
    text = content[:SAMPLE_BYTES].decode(errors="ignore")  # the cut may fall inside a character
    return re.sub(r"\A(?:\s*+#[^\r\n]*+)++\s*+", "", text) or text


def _usual_width(rows: list[list[str]], least_width: int) -> tuple[int, float]:
    """The commonest number of fields that is enough, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if len(row) >= least_width)
    width = max(widths, key=lambda width: (widths[width], width == 3), default=least_width)
    return width, widths[width] / max(len(rows), 1)


def _dialect(file: File, content: bytes, least_width: int, is_csv: bool) -> Dialect:
    sample = _sample(content)
    tabs = Dialect("\t", is_csv or _is_quoted_tsv(content))
    if least_width == 1 or (not is_csv and _mostly_has_tabs(sample)):
        return tabs
    dialects = [tabs, *(Dialect(mark, True) for mark in SEPARATORS[1:])]
    fits = {dialect: dialect.fit(sample) for dialect in dialects}
    best, *tied = [dialect for dialect in fits if fits[dialect] == max(fits.values())]
    spaces = Dialect(" ", True)
    if max(fits[best]) < 0.5 <= max(spaces.fit(sample)):
        return spaces
    if tied and max(fits[best]) >= 0.5 and best != tabs:
        raise IntseError(
            f"{file.origin}, line 1: the separator could be {best.separator!r} or {tied[0].separator!r}. "
            "Add a header that shows which, or separate the fields with tabs."
        )
    return best


def _mostly_has_tabs(sample: str) -> bool:
    lines = [line for line in sample.splitlines()[:SAMPLE_ROWS] if line.strip()]
    return 2 * sum("\t" in line.strip() for line in lines) > len(lines)


def _is_padded(dialect: Dialect, sample: str) -> bool:
    """A space after every separator of most rows, as in `otter, eats, crab`, is no part of a label."""
    padded = [{field[0] for field in row[1:] if field} == {" "} for row in dialect.parse(sample)]
    return dialect.separator not in "\t " and 2 * sum(padded) > len(padded)


def _without_padding(content: bytes, separator: str) -> bytes:
    field_start = rb"(?m)(?:(?:(?<! ) ++)?([%s]) *+|^)(%s)?" % (re.escape(separator).encode(), _QUOTED)
    return re.sub(field_start, rb"\1\2", content)


def _is_quoted_tsv(content: bytes) -> bool:
    """Quotes in a TSV belong to the label, unless the file shows that a CSV writer made it."""
    if b'"' not in content:
        return False
    quotes_whole_first_row = re.match(rb"\s*+(?:%s\t?)++(?:[\r\n]|\Z)" % _QUOTED, content)
    doubles_quotes = b'""' in content and re.search(rb'(?<![^\t\r\n])"[^"\t\r\n]*+""', content)
    if not (quotes_whole_first_row or doubles_quotes):
        return False
    return _well_quoted_length(content, "\t", rb'[^"\t\r\n]*+') == len(content)


def _well_quoted_length(content: bytes, separator: str, bare_field: bytes) -> int:
    pattern = rb"(?:(?>%s|%s)(?:[%s\r\n]|\Z))*+" % (_QUOTED, bare_field, re.escape(separator).encode())
    match = re.match(pattern, content)
    return match.end() if match else 0


def _first_bad_quote(content: bytes, separator: str) -> int | None:
    """Arrow lets an open quote swallow the rest of the file, and reads `"a"b` as `ab`, without a word."""
    if b'"' not in content:
        return None
    length = _well_quoted_length(content, separator, rb'(?!")[^%s\r\n]*+' % re.escape(separator).encode())
    return length if length < len(content) else None


def _parse(file: File, content: bytes, dialect: Dialect, width: int) -> Grid:
    odd_rows: dict[int, str] = {}  # titles, trailing separators and mistakes: the caller tells which

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd_rows[row.number - 1] = row.text
        return "skip"

    names = [str(position) for position in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(content),
        # Rows have numbers only when one thread reads them.
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=BLOCK_BYTES),
        arrow_csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char='"' if dialect.quoted else False,
            newlines_in_values=dialect.quoted,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
    )
    comments = frozenset(row for row, text in odd_rows.items() if _is_comment(text, dialect, width))
    fields = {
        row: [] if row in comments else (dialect.parse(text) or [[]])[0] for row, text in odd_rows.items()
    }
    counts = {row: len(odd) for row, odd in fields.items() if 0 < len(odd) < width or _has_text(odd[width:])}
    columns = _with_rows(table, fields).columns
    return Grid(
        file.origin, columns, unit="line", may_have_header=True, field_counts=counts, comments=comments
    )


def _is_comment(line: str, dialect: Dialect, width: int) -> bool:
    """A # line that is only too wide by a trailing separator may still be a row."""
    fields = line.rstrip(dialect.separator).split(dialect.separator)
    return line.startswith("#") and width > 1 and len(fields) != width


def _with_rows(table: pa.Table, rows: dict[int, list[str]]) -> pa.Table:
    """The table with rows put in at the given places, each padded or cut to fit."""
    if not rows:
        return table
    columns = [[row[at] if at < len(row) else "" for row in rows.values()] for at in range(table.num_columns)]
    added = pa.table(columns, schema=table.schema)
    # Only the part down to the last added row is copied, so a title costs nothing.
    above = max(rows) + 1 - len(rows)
    places = np.fromiter(rows, np.int64) - np.arange(len(rows))
    order = np.insert(np.arange(above), places, above + np.arange(len(rows)))
    return pa.concat_tables([pa.concat_tables([table[:above], added]).take(order), table[above:]])
