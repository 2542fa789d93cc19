"""Finding labels from a few typed letters."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from intse.graph.graph import Ids, Vocabulary


@dataclass(frozen=True)
class Match:
    label: str
    name: str | None
    facts: int  # how many facts it is in


class LabelSearch:
    """Matches labels and display names, whatever their case and accents."""

    def __init__(self, vocabulary: Vocabulary, uses: Ids) -> None:
        """`uses` holds an id once for each time that a fact has it."""
        self._vocabulary = vocabulary
        self._facts = np.bincount(uses.ravel(), minlength=len(vocabulary))
        self._commonest_first = np.argsort(-self._facts, kind="stable")
        labels = (vocabulary.labels[found] for found in self._commonest_first.tolist())
        # With a line each for the label and the name, one substring test finds either's start or whole.
        self._texts = pa.array(
            [f"\n{_folded(label)}\n{_folded(vocabulary.names.get(label, ''))}\n" for label in labels],
            pa.large_string(),
        )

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
        labels, names = self._vocabulary.labels, self._vocabulary.names
        return [
            Match(labels[found], names.get(labels[found]), int(self._facts[found]))
            for found in self._commonest_first[places[:top]]
        ]


def _folded(text: str) -> str:
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(text.casefold().replace("_", " ").split())
