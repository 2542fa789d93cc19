"""Printing. Labels are users' text: they never act as markup, control codes or formulas."""

import csv
import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from intse.cells import inert

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"-?[\d,.]+%?|-")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def show_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def say(text: str = "") -> None:
    print(printable(text))


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], title: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[printable(cell) for cell in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(header):
        is_numeric = bool(cells) and all(_NUMBER.fullmatch(row[place]) for row in cells)
        table.add_column(name, justify="right" if is_numeric else "left", overflow="fold", no_wrap=is_numeric)
    for row in cells:
        table.add_row(*map(Text, row))
    if title:
        say()
        say(title)
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def show_rows(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A table on a terminal. Elsewhere, and past what anyone would scroll through, tab-separated lines."""
    if sys.stdout.isatty() and len(rows) <= 1000:
        show_table(header, rows)
    else:
        lines = ([inert(printable(cell)) for cell in row] for row in (header, *rows))
        csv.writer(sys.stdout, delimiter="\t", lineterminator="\n").writerows(lines)


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar swaps the stream to keep notices above itself.
        print(printable(record.getMessage()), file=sys.stderr)
