"""Facts as N-Triples, in which every term must be an absolute IRI."""

import re
from urllib.parse import quote

PREFIX = "urn:intse:"

# A cautious part of RFC 3987: what this does not match is encoded, which is always valid.
_LETTER = r"(?:[-A-Za-z0-9._~!$&'()*+,;=\u00a0-\ud7ff]|%[0-9A-Fa-f]{2})"
_PATH = rf"(?:{_LETTER}|[:@/?])*"
_HOST = rf"//{_LETTER}*(?::[0-9]*)?(?=[/?#]|\Z)"
_IRI = re.compile(rf"[A-Za-z][-A-Za-z0-9+.]*:(?:{_HOST}|(?!//)){_PATH}(?:#{_PATH})?")


def statement(head: str, relation: str, tail: str) -> str:
    return f"<{_iri(head)}> <{_iri(relation)}> <{_iri(tail)}> .\n"


def _iri(label: str) -> str:
    """An IRI stays as it is. Any other label is percent-encoded, so that no two labels meet."""
    if _IRI.fullmatch(label) and not label.startswith(PREFIX):
        return label
    return PREFIX + quote(label, safe="")
