"""How saved results spell a label that their format cannot hold as it is, so that reading can undo it."""

import re

IRI_PREFIX = "urn:intse:"  # in N-Triples, comes before a percent-encoded label that is not an IRI

# Text that already has apostrophes before a formula gains one too, or it could not be told from ours.
_FORMULA = re.compile(r"'*(?![-+]?[0-9]+(\.[0-9]+)?\Z)\s*[-=+@\ufeff]")


def inert(text: str) -> str:
    """With a leading apostrophe where a spreadsheet would take the text for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def restored(cell: str) -> str:
    """The text that `inert` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
