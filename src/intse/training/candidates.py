"""The entities that some queries share as candidates. A draw's cost does not grow with the graph."""

import math
import threading

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from intse.graph.answers import AnswerIndex, sorted_distinct
from intse.graph.graph import Ids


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
        return _find(starts, counts, answers, candidates, self._scratch.column_of)


@numba.njit(cache=True, nogil=True)
def _find(starts: Ids, counts: Ids, answers: Ids, candidates: Ids, column_of: Ids) -> tuple[Ids, Ids]:
    """`column_of` is all -1, and is left so."""
    for column in range(len(candidates)):
        column_of[candidates[column]] = column
    rows, columns, found = np.empty(counts.sum(), np.int64), np.empty(counts.sum(), np.int64), 0
    for row in range(len(starts)):
        for answer in answers[starts[row] : starts[row] + counts[row]]:
            if column_of[answer] >= 0:
                rows[found], columns[found] = row, column_of[answer]
                found += 1
    for candidate in candidates:
        column_of[candidate] = -1
    return rows[:found], columns[:found]
