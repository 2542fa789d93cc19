"""Each entity's text as a vector and as words. The re-ranker reads them; the network does not."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from intse.graph.graph import Arrays

# Among a run's arrays. A row of the side map's inputs starts with the text's vector.
SIDE_INPUTS, TEXT_CENTRE, WORDS = "side.features", "side.text_centre", "side.words"
NAME_WORDS, TEXT_WORDS = 4, 28


@dataclass(frozen=True)
class TextTable:
    """An entity without text has zeros in both."""

    vectors: Tensor  # (entities, width), each of length 1
    words: NDArray[np.int32]  # (entities, NAME_WORDS + TEXT_WORDS) hashes

    @classmethod
    def saved_in(cls, arrays: Arrays) -> TextTable | None:
        if WORDS not in arrays:
            return None
        vectors = torch.from_numpy(arrays[SIDE_INPUTS])[:, : len(arrays[TEXT_CENTRE])]
        return cls(vectors.float().contiguous(), arrays[WORDS])

    def __deepcopy__(self, memo: dict[int, object]) -> TextTable:
        return self  # it is large, and never changed

    def to(self, device: torch.device) -> TextTable:
        return replace(self, vectors=self.vectors.to(device))

    def extended(self, count: int, new: TextTable | None) -> TextTable:
        """With `count` more entities, which have the `new` texts or none."""
        if new is None:
            new = TextTable(
                torch.zeros(count, self.vectors.shape[1]), np.zeros((count, self.words.shape[1]), np.int32)
            )
        return TextTable(
            torch.cat([self.vectors, new.vectors.to(self.vectors)]), np.vstack([self.words, new.words])
        )
