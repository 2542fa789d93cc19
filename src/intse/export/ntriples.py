"""Facts as N-Triples, in which every term must be an absolute IRI."""

import re
from ipaddress import IPv6Address
from urllib.parse import quote

from intse.cells import IRI_PREFIX

# The grammar of RFC 3987, section 2.2.
_PLANES = "".join(f"{chr(plane << 16)}-{chr((plane << 16) + 0xFFFD)}" for plane in range(1, 14))
_BEYOND_ASCII = f"\u00a0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef{_PLANES}\U000e1000-\U000efffd"
_PRIVATE = "\ue000-\uf8ff\U000f0000-\U000ffffd\U00100000-\U0010fffd"
_PLAIN = r"-A-Za-z0-9._~!$&'()*+,;="


def _run_of(more: str) -> str:
    return rf"(?:[{_PLAIN}{_BEYOND_ASCII}{more}]|%[0-9A-Fa-f]{{2}})*+"


_HOST = rf"\[(?:(?P<ipv6>[0-9A-Fa-f:.]+)|[vV][0-9A-Fa-f]+\.[{_PLAIN}:]+)\]|{_run_of('')}"
_AUTHORITY = rf"//(?:{_run_of(':')}@)?(?:{_HOST})(?::[0-9]*)?(?=[/?#]|\Z)"
_IRI = (
    rf"[A-Za-z][-A-Za-z0-9+.]*:(?:{_AUTHORITY}|(?!//)){_run_of(':@/')}"
    rf"(?:\?{_run_of(':@/?' + _PRIVATE)})?(?:#{_run_of(':@/?')})?"
)


def statement(head: str, relation: str, tail: str) -> str:
    return f"<{_iri(head)}> <{_iri(relation)}> <{_iri(tail)}> .\n"


def _iri(label: str) -> str:
    """An IRI stays as it is. Any other label is percent-encoded, so that no two labels meet."""
    if _is_iri(label) and not label.startswith(IRI_PREFIX):
        return label
    return IRI_PREFIX + quote(label, safe="")


def _is_iri(label: str) -> bool:
    match = re.fullmatch(_IRI, label)  # compiled on first use, since that is slow
    if match and match["ipv6"]:
        try:
            IPv6Address(match["ipv6"])
        except ValueError:
            return False
    return bool(match)
