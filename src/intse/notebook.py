"""Results as a notebook shows them."""

from collections.abc import Iterable, Sequence
from html import escape

from intse.cells import shown

MOST_ROWS = 200  # a notebook keeps all that it displays in its file


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose cells are text, whatever they hold. A long one is cut, and says so."""
    rows = list(rows)
    body = "".join(_row("td", row) for row in rows[:MOST_ROWS])
    note = f"<p>The first {MOST_ROWS} of {len(rows):,} rows.</p>" if len(rows) > MOST_ROWS else ""
    # The classes stop Jupyter from typesetting a label that lies between dollar signs.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>{note}"


def _row(tag: str, cells: Iterable[object]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(shown(cell))}</{tag}>" for cell in cells) + "</tr>"
