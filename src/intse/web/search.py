"""Finding labels from a few typed letters."""

import difflib
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intse.graph.graph import Ids, Vocabulary
from intse.web.naming import short_name

_MOST_TRIGRAMS = 12
_MOST_COMPARED = 200
_ENDING = slice(-60, None)  # comparing takes quadratic time, and long labels differ most at their ends
_LEAST_LIKENESS = 0.5


@dataclass(frozen=True)
class Match:
    label: str
    name: str | None
    facts: int  # how many facts it is in
    exact: bool  # whether the text is the whole of its label or name, but for case and accents


class LabelSearch:
    """Matches labels and display names, whatever their case and accents."""

    def __init__(self, vocabulary: Vocabulary, uses: Ids) -> None:
        """`uses` holds an id once for each time that a fact has it."""
        self._vocabulary = vocabulary
        self._facts = np.bincount(uses.ravel(), minlength=len(vocabulary))
        self._commonest_first = np.argsort(-self._facts, kind="stable")
        labels = (vocabulary.labels[found] for found in self._commonest_first.tolist())
        # With a line each for the label and the name, one substring test finds either's start or whole.
        self._texts = pa.array(list(map(self._lines, labels)), pa.large_string())

    def _lines(self, label: str) -> str:
        name = short_name(self._vocabulary, label)
        return f"\n{_folded(label)}\n{_folded(name) if name != label else ''}\n"

    def find(self, text: str, top: int) -> list[Match]:
        """Whole matches, then those at the start, at a word's start and elsewhere; commonest first."""
        wanted = _folded(text)
        places = pc.indices_nonzero(pc.match_substring(self._texts, wanted)).to_numpy()
        if wanted:
            texts = self._texts.take(places)
            misses = [
                ~pc.match_substring(texts, pattern).to_numpy(zero_copy_only=False)
                for pattern in (f" {wanted}", f"\n{wanted}", f"\n{wanted}\n")
            ]
            places = places[np.lexsort(misses)]
        ids = self._commonest_first[places[:top]].tolist()
        if (own := int(self._vocabulary.ids([text])[0])) >= 0:  # before any that differ from it only in case
            ids = [own, *(other for other in ids if other != own)][:top]
        return [self._match(found, wanted) for found in ids]

    def nearest(self, text: str, top: int) -> list[Match]:
        """For a misspelt name: the most alike of those that share most of its runs of three letters."""
        wanted = _folded(text)
        trigrams = [f"\n{wanted}\n"[start : start + 3] for start in range(len(wanted))]
        shared = np.zeros(len(self._texts), np.int64)
        for trigram in trigrams[-_MOST_TRIGRAMS:]:
            shared += pc.match_substring(self._texts, trigram).to_numpy(zero_copy_only=False)

        def likeness(place: int) -> float:
            spellings = self._texts[place].as_py().split("\n")
            return max(
                difflib.SequenceMatcher(None, wanted[_ENDING], one[_ENDING]).ratio() for one in spellings
            )

        likenesses = {place: likeness(place) for place in np.argsort(-shared, kind="stable")[:_MOST_COMPARED]}
        places = sorted(likenesses, key=lambda place: -likenesses[place])[:top]
        near = [place for place in places if likenesses[place] >= _LEAST_LIKENESS]
        return [self._match(found, wanted) for found in self._commonest_first[near].tolist()]

    def _match(self, found: int, wanted: str) -> Match:
        label = self._vocabulary.labels[found]
        exact = wanted in (_folded(label), _folded(short_name(self._vocabulary, label)))
        return Match(label, self._vocabulary.names.get(label), int(self._facts[found]), exact)


def _folded(text: str) -> str:
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(text.casefold().replace("_", " ").split())
