"""How results spell their values: for people, and in formats that cannot hold a label as it is."""

import re
from collections.abc import Iterable, Sequence
from html import escape

MOST_ROWS = 200  # of an HTML table, since a notebook keeps all that it displays in its file
IRI_PREFIX = "urn:intse:"  # in N-Triples, comes before a percent-encoded label that is not an IRI

# Text that already has apostrophes before a formula gains one too, or it could not be told from ours.
_FORMULA = re.compile(r"'*(?![-+]?[0-9]+(\.[0-9]+)?\Z)\s*[-=+@\ufeff]")


def shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else str(value)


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


def inert(text: str) -> str:
    """With a leading apostrophe where a spreadsheet would take the text for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def restored(cell: str) -> str:
    """The text that `inert` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
