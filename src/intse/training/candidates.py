"""The entities that some queries share as candidates. A draw's cost does not grow with the graph."""

import math
import threading

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from intse.graph.answers import AnswerIndex, sorted_distinct
from intse.graph.graph import Ids
from intse.rules.compiling import LOOK_UPS, loop


class CandidateSample:
    """About `draws` random entities, and those that the queries bring: their own, an answer, and false ones.

    `brought` is (entities, groups of queries): how often one query of a group brings each entity.
    `usual_counts` is how many queries of each group share a sample, on average.
    """

    def __init__(
        self, index: AnswerIndex, brought: sparse.csr_array, usual_counts: np.ndarray, draws: int
    ) -> None:
        self._brought = brought
        # Entities that answer often make harder negatives.
        self._interest = np.sqrt(np.bincount(index.answers, minlength=index.entity_count) + 1)
        self._interest /= self._interest.sum()
        self._bounds = np.cumsum(self._interest)[:-1]
        chances = -np.expm1(-draws * self._interest - brought @ usual_counts)
        # One size at every step, since each new shape costs a new kernel and more memory.
        self.size = min(math.ceil(chances.sum()), index.entity_count)
        self._scratch = threading.local()

    def draw(self, joining: Ids, groups: Ids, rng: np.random.Generator) -> tuple[Ids, NDArray[np.float64]]:
        """Those `joining` and random ones, sorted, with the chance that each had, given these `groups`."""
        chosen, draws = sorted_distinct(joining), 0
        while (lacking := self.size - len(chosen)) > 0:
            drawn = np.searchsorted(self._bounds, np.sort(rng.random(lacking)))
            chosen, draws = sorted_distinct(np.append(chosen, drawn)), draws + lacking
        joins = self._brought[chosen] @ np.bincount(groups, minlength=self._brought.shape[1])
        return chosen, -np.expm1(-draws * self._interest[chosen] - joins)

    def find(self, starts: Ids, counts: Ids, answers: Ids, candidates: Ids) -> tuple[Ids, Ids]:
        """(row, column) pairs: for each range of the `answers`, where those among the candidates are."""
        if not hasattr(self._scratch, "column_of"):
            self._scratch.column_of = np.full(len(self._interest), -1, np.int32)
        column_of, pairs = self._scratch.column_of, np.empty((2, counts.sum()), np.int64)
        column_of[candidates] = np.arange(len(candidates))
        found = _list_pairs(starts, counts, answers, column_of, pairs)
        column_of[candidates] = -1
        return pairs[0, :found], pairs[1, :found]


@loop(LOOK_UPS, work=lambda starts, counts, *_: counts.sum())
def _list_pairs(starts: Ids, counts: Ids, answers: Ids, column_of: Ids, pairs: Ids) -> int:
    """Writes to `pairs`, and returns how many."""
    found = 0
    for row in range(len(starts)):
        for place in range(starts[row], starts[row] + counts[row]):
            column = column_of[answers[place]]
            if column >= 0:
                pairs[0, found] = row
                pairs[1, found] = column
                found += 1
    return found
