"""The words of an entity's name and text, as hashes, to find whether one entity's text names another."""

import re
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from intse.models.texts import NAME_WORDS, TEXT_WORDS

_WORD = re.compile(r"[^\W_]+")
_END_OF_NAME = re.compile(r"[,.:;]\s|\s\(")
_STEM_LETTERS = 6  # so that `describe` is found in `describes`, in any language that inflects at the end


def hashed_words(texts: Sequence[str]) -> NDArray[np.int32]:
    """For each text, the words up to its first punctuation, then those of the rest. 0 is no word."""
    words = np.zeros((len(texts), NAME_WORDS + TEXT_WORDS), np.int32)
    for row, text in zip(words, texts, strict=True):
        name, *rest = _END_OF_NAME.split(text, maxsplit=1)
        of_name, of_rest = _hashes(name), _hashes("".join(rest))
        if len(of_name) > 2 * NAME_WORDS:  # a sentence, and no name
            of_name, of_rest = [], _hashes(text)
        row[: min(len(of_name), NAME_WORDS)] = of_name[:NAME_WORDS]
        row[NAME_WORDS : NAME_WORDS + len(of_rest)] = of_rest[:TEXT_WORDS]
    return words


def _hashes(text: str) -> list[int]:
    stems = dict.fromkeys(word.removesuffix("s")[:_STEM_LETTERS] for word in _WORD.findall(text.casefold()))
    return [zlib.crc32(stem.encode()) >> 1 for stem in stems if stem]
