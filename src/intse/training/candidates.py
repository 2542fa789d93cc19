"""The entities that a batch's queries share as candidates. A draw's cost does not grow with the graph."""

import math

import numpy as np
from numpy.typing import NDArray

from intse.graph.answers import AnswerIndex, sorted_distinct
from intse.graph.graph import Ids


class CandidateSample:
    """About `draws` random entities, and those that the queries bring: their own, an answer, and false ones.

    `joins` says how often each entity is brought into a batch.
    """

    def __init__(self, index: AnswerIndex, joins: NDArray[np.float64], draws: int) -> None:
        count = index.entity_count
        # Entities that answer often make harder negatives.
        interest = np.sqrt(np.bincount(index.answers, minlength=count) + 1)
        interest /= interest.sum()
        self.chances = -np.expm1(-draws * interest - joins)
        # One size at every step, since each new shape costs a new kernel and more memory.
        self.size = min(math.ceil(self.chances.sum()), count)
        self._bounds = np.cumsum(interest)[:-1]
        self._columns = np.full(count, -1, np.int32)  # scratch, all -1 between calls

    def draw(self, joining: Ids, rng: np.random.Generator) -> Ids:
        """Sorted and distinct: those `joining`, and random ones until the sample is full."""
        chosen = sorted_distinct(joining)
        while (lacking := self.size - len(chosen)) > 0:
            drawn = np.searchsorted(self._bounds, np.sort(rng.random(lacking)))
            chosen = sorted_distinct(np.append(chosen, drawn))
        return chosen

    def find(self, entities: Ids, candidates: Ids) -> tuple[Ids, Ids]:
        """Which of these entities are among the candidates, and where."""
        self._columns[candidates] = np.arange(len(candidates))
        columns = self._columns[entities]
        self._columns[candidates] = -1
        present = np.flatnonzero(columns >= 0)
        return present, columns[present].astype(np.int64)
