"""Labels that a reader would take for one."""

import logging
import re
from collections.abc import Collection
from unicodedata import normalize

from intse.graph.graph import Vocabulary
from intse.io.grid import Mask, Texts, is_among

log = logging.getLogger("intse")

# Control characters, the soft hyphen, zero-width and direction marks, and variation selectors.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f\xad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff]"
)


def _plain(label: str) -> str:
    if label.isascii() and label.isprintable() and " " not in label:
        return label.lower()  # most labels, several times sooner
    return " ".join(normalize("NFKC", _INVISIBLE.sub("", label)).casefold().split())


def warn_of_lookalikes(vocabulary: Vocabulary) -> None:
    forms = list(map(_plain, vocabulary.labels))
    if forms == vocabulary.labels or not (count := len(forms) - len(set(forms))):
        return
    seen: dict[str, str] = {}
    for label, form in zip(vocabulary.labels, forms, strict=True):
        if seen.setdefault(form, label) != label:
            log.warning(
                "The %s %.80a differs only in case, spaces, invisible characters or Unicode form from %.80a "
                "(%d such in all). They are kept apart.",
                *(vocabulary.kind, label, seen[form], count),
            )
            return


def are_known(origin: str, texts: Texts, labels: Collection[str]) -> Mask:
    """Which of a table's labels the graph has. Warns of others that were probably meant as one of those."""
    is_known = is_among(texts, labels)
    strangers = texts.filter(~is_known).to_pylist()
    by_form = {_plain(label): label for label in labels} if strangers else {}
    if misses := [stranger for stranger in strangers if _plain(stranger) in by_form]:
        log.warning(
            "%s: ignored %.80a, which only looks like the graph's %.80a (%d such in all).",
            *(origin, misses[0], by_form[_plain(misses[0])], len(misses)),
        )
    return is_known
