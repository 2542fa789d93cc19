"""How results spell their values: for people, and in formats that cannot hold a label as it is."""

import re

IRI_PREFIX = "urn:intse:"  # in N-Triples, comes before a percent-encoded label that is not an IRI

# Text that already has apostrophes before a formula gains one too, or it could not be told from ours.
_FORMULA = re.compile(r"'*(?![-+]?[0-9]+(\.[0-9]+)?\Z)\s*[-=+@\ufeff]")


def shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else str(value)


def inert(text: str) -> str:
    """With a leading apostrophe where a spreadsheet would take the text for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def restored(cell: str) -> str:
    """The text that `inert` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
