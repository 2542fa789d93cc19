"""Text that a spreadsheet will not run."""

import re

_FORMULA = re.compile(r"(?![-+]?\d+(\.\d+)?$)\s*[-=+@]")


def inert(text: str) -> str:
    """With a leading apostrophe where a spreadsheet would take the text for a formula."""
    return "'" + text if _FORMULA.match(text) else text
