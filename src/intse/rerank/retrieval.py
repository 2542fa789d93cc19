"""Retrieval: the answers to a query that are worth the re-ranker's time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex, as_facts
from intse.graph.graph import Facts, Ids
from intse.rerank.first_stage import add_evidence
from intse.rules.arrays import Flags, Floats, grouped, runs
from intse.rules.compiling import QUERIES, loop
from intse.rules.statistics import GraphStatistics

_GROUPS_PER_PLACE, _LEAST_GROUPS = 4, 256
_FEW = 32  # under one column in so many, setting them is faster than a pass over all


class Shortlists(NamedTuple):
    """Sorted by row, and then by answer."""

    rows: Ids
    answers: Ids
    facts: Facts
    is_new: Flags  # not settled
    merits: Floats

    def only(self, kept: Flags) -> Shortlists:
        return Shortlists._make(column[kept] for column in self)


@dataclass(frozen=True)
class Retriever:
    """Lists each query's best answers: by the first stage with these `weights`, or else by the network.

    Answers that are `settled` use up no place, but are listed if they would have won one. So a held-out fact
    is listed as it would be if it alone were missing.
    """

    scorer: Scorer
    statistics: GraphStatistics
    settled: AnswerIndex
    weights: Floats | None = None
    is_rough: bool = False  # a faster search, which may swap answers that nearly tie for the last place

    def shortlists(
        self, entities: Ids, relations: Ids, widths: Ids | int, among: Ids | None = None
    ) -> Shortlists:
        """`among` limits the answers."""
        count = self.statistics.entity_count
        places = np.minimum(np.broadcast_to(widths, len(entities)), count)
        _, order = grouped(relations)

        def listed(chunk: slice, scores: Tensor) -> tuple[Ids, Flags, Floats]:
            asked, merits = order[chunk], scores.cpu().contiguous().numpy()
            queries = entities[asked], relations[asked]
            if self.weights is not None:
                add_evidence(
                    merits, self.statistics, self.weights, *queries, self.scorer.model.entities.texts
                )
            self._rule_out(merits, *queries, among)
            rows, answers, is_new, values = _best(merits, places[asked], *self.settled.answers_to(*queries))
            return asked[rows] * count + answers, is_new, values

        nothing = np.empty(0, np.int64), np.empty(0, bool), np.empty(0, np.float32)
        parts = self.scorer.map(listed, entities[order], relations[order], roughly=self.is_rough)
        keys, is_new, merits = map(np.concatenate, zip(nothing, *parts, strict=True))
        keys, places = grouped(keys)
        rows, answers = np.divmod(keys, count)
        facts = as_facts(entities[rows], relations[rows], answers, self.statistics.relation_count)
        return Shortlists(rows, answers, facts, is_new[places], merits[places])

    def _rule_out(self, merits: Floats, entities: Ids, relations: Ids, among: Ids | None) -> None:
        """Gives minus infinity to what is never offered. Equal relations are side by side."""
        constraints = self.statistics.constraints
        allowed = np.full(merits.shape[1], among is None)
        if among is not None:
            allowed[among] = True
        for start, count in zip(*runs(relations), strict=True):
            possible = allowed & constraints.possible_answers(relations[start])
            if np.count_nonzero(~possible) < len(possible) // _FEW:
                merits[start : start + count, np.flatnonzero(~possible)] = -np.inf
            else:
                merits[start : start + count] += np.where(possible, 0, np.float32(-np.inf))
        loopless = np.flatnonzero(~constraints.has_self_loops[relations % self.statistics.relation_count])
        merits[loopless, entities[loopless]] = -np.inf


def _best(merits: Floats, places: Ids, rows: Ids, answers: Ids) -> tuple[Ids, Ids, Flags, Floats]:
    """The rows and answers that win a place, given the settled ones: whether each is new, and its merit."""
    of_settled = merits[rows, answers]
    merits[rows, answers] = -np.inf
    new_rows, new, bars = highest_columns(merits, places)
    wins = of_settled > bars[rows]
    values = np.append(merits[new_rows, new], of_settled[wins])
    is_new = np.arange(len(values)) < len(new)
    return np.append(new_rows, rows[wins]), np.append(new, answers[wins]), is_new, values


def highest_columns(merits: Floats, places: Ids) -> tuple[Ids, Ids, Floats]:
    """Rows and columns of each row's highest finite merits, and the merit of its last place.

    Selecting is far slower than taking maxima. So columns are dealt into groups, and only the groups with the
    highest maxima are searched.
    """
    count, width = merits.shape
    groups = min(width, max(_LEAST_GROUPS, _GROUPS_PER_PLACE * int(places.max()), int(width**0.5)))
    dealt = width // groups * groups
    maxima = merits[:, :dealt].reshape(count, -1, groups).max(1)
    np.maximum(maxima[:, : width - dealt], merits[:, dealt:], out=maxima[:, : width - dealt])
    # At least as many merits as there are places reach the floor.
    floors = np.sort(maxima)[np.arange(count), groups - places]
    shape = count, int(places.max())
    values, columns = np.full(shape, -np.inf, np.float32), np.empty(shape, np.int64)
    _select(places, merits, maxima, floors, values, columns)
    placed = values > -np.inf
    return np.nonzero(placed)[0], columns[placed], values[:, 0]


@loop(2 * QUERIES)
def _select(
    places: Ids, merits: Floats, maxima: Floats, floors: Floats, values: Floats, columns: Ids
) -> None:
    """Each row of `values` is a heap with the lowest first."""
    groups = maxima.shape[1]
    for row in range(len(places)):
        for group in range(groups):
            if maxima[row, group] < floors[row] or maxima[row, group] <= values[row, 0]:
                continue
            for column in range(group, merits.shape[1], groups):
                merit = merits[row, column]
                if merit < floors[row] or merit <= values[row, 0]:
                    continue
                place, child = 0, 1
                while child < places[row]:
                    child += int(child + 1 < places[row] and values[row, child + 1] < values[row, child])
                    if values[row, child] >= merit:
                        break
                    values[row, place], columns[row, place] = values[row, child], columns[row, child]
                    place, child = child, 2 * child + 1
                values[row, place], columns[row, place] = merit, column
