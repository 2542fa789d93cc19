"""The regime in which each fact has negatives of its own."""

import math
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from intse.errors import IntseError
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Ids
from intse.settings import Settings
from intse.training.batch import Batch
from intse.training.batches.epochs import MOST_FALSE, Batches
from intse.training.data import TrainingData


class SampledBatches(Batches):
    """The sampled regime: each fact, in each direction, with negatives that do not answer its query."""

    def __init__(self, data: TrainingData, settings: Settings) -> None:
        super().__init__(data, settings)
        index = self.index
        self._negatives = min(settings.negatives, index.entity_count - int(index.counts.max()))
        if not self._negatives:
            raise IntseError("Every entity answers one of the queries, leaving no negatives. Set regime=1-n.")
        self.candidate_count = 1 + self._negatives
        self._shuffle = lru_cache(1)(partial(_shuffle, index.entity_count, settings.seed))
        self._draw_facts_by_target()
        if data.types is not None:
            self._taken = [np.flatnonzero(rule[data.types.group_of]) for rule in self._takes]

    def _count_examples(self) -> int:
        return len(self.index.answers)

    def _batch(self, examples: Ids, step: int, rng: np.random.Generator) -> Batch[np.ndarray]:
        index, size = self.index, len(examples)
        queries = index.queries_at(examples)
        entities, relations, answers = (
            index.entities[queries],
            index.relations[queries],
            index.answers[examples],
        )
        negatives = self._draw_negatives(queries, step, rng)
        if self.data.types is not None:
            self._keep_to_types(negatives, entities, relations, rng)
        false_rows = false_columns = None
        if len(self.data.false):
            rows, places, false = self._some_false(
                entities, relations, min(MOST_FALSE, self._negatives // 2 or 1), rng
            )
            negatives[rows, places] = false
            false_rows, places = np.nonzero(_holds(self.false, entities, relations, negatives))
            false_columns = places + 1
        ones, rows = np.ones(size), np.arange(size)
        weights = ones
        if self.settings.rare_first:  # as in RotatE's code, which starts each query's count at 3
            _, inverse_counts = index.ranges(answers, index.inverse(relations))
            weights = (index.counts[queries] + inverse_counts + 6) ** -0.5
        return Batch(
            entities, relations, answers, weights, rows, 0 * rows, ones,
            candidates=np.column_stack([answers, negatives]),
            false_rows=false_rows, false_columns=false_columns,
        )  # fmt: skip

    def _keep_to_types(self, negatives: Ids, entities: Ids, relations: Ids, rng: np.random.Generator) -> None:
        """Draw again among the entities that each relation takes, except where that finds an answer."""
        rules, typed = self._type_rules[relations], np.empty_like(negatives)
        for rule in np.unique(rules):
            typed[rules == rule] = rng.choice(self._taken[rule], ((rules == rule).sum(), self._negatives))
        np.copyto(negatives, typed, where=~_holds(self.index, entities, relations, typed))

    def _draw_negatives(self, queries: Ids, step: int, rng: np.random.Generator) -> Ids:
        """Uniform, without replacement: a random window on each query's non-answers, in one shuffle."""
        count, answer_counts = self.index.entity_count, self.index.counts[queries]
        # A shuffle lasts for about as many negatives as there are entities, so its cost does not grow.
        steps_per_shuffle = math.ceil(count / (self.settings.batch_size * self._negatives))
        entity_at, place_of = self._shuffle(step // steps_per_shuffle)
        free = (count - answer_counts)[:, None]
        wanted = (rng.integers(free) + np.arange(self._negatives)) % free
        # The n-th free place is n, plus the answers that have at most n free places before them.
        rows, answers = self.index.answers_at(queries)
        firsts = np.cumsum(answer_counts) - answer_counts
        free_before = np.sort(rows * count + place_of[answers]) - (np.arange(len(rows)) - firsts[rows])
        keys = np.arange(len(queries))[:, None] * count + wanted
        return entity_at[wanted + np.searchsorted(free_before, keys, "right") - firsts[:, None]]


def _holds(index: AnswerIndex, entities: Ids, relations: Ids, candidates: Ids) -> NDArray[np.bool_]:
    """Which of each query's own candidates answer it in the index."""
    facts = np.stack(np.broadcast_arrays(entities[:, None], relations[:, None], candidates), 2)
    return index.holds(facts.reshape(-1, 3)).reshape(candidates.shape)


def _shuffle(count: int, seed: int, number: int) -> tuple[Ids, Ids]:
    """The entity at each place, and each entity's place."""
    place_of = np.random.default_rng([seed, 3, number]).permutation(count)
    entity_at = np.empty_like(place_of)
    entity_at[place_of] = np.arange(count)
    return entity_at, place_of
