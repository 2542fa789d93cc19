"""Results as a notebook shows them, and as data frames."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from intse.errors import IntseError

MOST_ROWS = 200  # a notebook keeps all that it displays in its file


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose cells are text, whatever they hold. A long one is cut, and says so."""
    rows = list(rows)
    body = "".join(_row("td", row) for row in rows[:MOST_ROWS])
    note = f"<p>The first {MOST_ROWS} of {len(rows):,} rows.</p>" if len(rows) > MOST_ROWS else ""
    # The classes stop Jupyter from typesetting a label that lies between dollar signs.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>{note}"


def frame(records: Iterable[Mapping[str, Any]]) -> Any:
    """A pandas data frame with one row for each record."""
    try:
        import pandas  # type: ignore[import-untyped]
    except ImportError as error:
        raise IntseError("A data frame needs pandas. Run: pip install pandas") from error
    return pandas.DataFrame(list(records))


def _row(tag: str, cells: Iterable[object]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(_shown(cell))}</{tag}>" for cell in cells) + "</tr>"


def _shown(cell: object) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return f"{cell:.3f}" if isinstance(cell, float) else "" if cell is None else str(cell)
