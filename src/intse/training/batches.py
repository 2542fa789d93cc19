"""Training batches. Each is a function of the seed and its step alone, so resuming needs no state."""

import math
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from intse.errors import IntseError
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Ids
from intse.settings import Settings

Array = TypeVar("Array", np.ndarray, Tensor)


@dataclass(frozen=True)
class Batch(Generic[Array]):
    entities: Array
    relations: Array
    answers: Array  # one for each query, for the losses that take whole facts
    weights: Array  # of each query in the loss; they add up to 1
    rows: Array  # with `columns`, the scores that belong to true answers
    columns: Array
    shares: Array  # of each such answer in its query's weight
    candidates: Array | None = None  # as `Model.forward` takes them
    chances: Array | None = None  # that each shared candidate had of being drawn


def on_device(batch: Batch[np.ndarray], device: torch.device) -> Batch[Tensor]:
    def moved(array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array.astype(np.float32) if array.dtype.kind == "f" else array)
        return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)

    return Batch(**{name: moved(array) for name, array in vars(batch).items() if array is not None})


class Batches:
    """Shuffles the examples for each epoch and cuts them evenly, so that no batch is left with just one."""

    def __init__(self, index: AnswerIndex, settings: Settings, example_count: int) -> None:
        self.index, self.settings, self.example_count = index, settings, example_count
        self.steps_per_epoch = min(math.ceil(example_count / settings.batch_size), example_count // 2)
        self._epoch, self._cut = -1, [np.empty(0, np.int64)]

    def at(self, step: int) -> Batch[np.ndarray]:
        epoch, place = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            rng = np.random.default_rng([self.settings.seed, 0, epoch])
            self._epoch = epoch
            self._cut = np.array_split(rng.permutation(self._examples(rng)), self.steps_per_epoch)
        return self._batch(self._cut[place], np.random.default_rng([self.settings.seed, 1, step]))

    def _examples(self, rng: np.random.Generator) -> Ids:
        return np.arange(self.example_count)

    def _batch(self, examples: Ids, rng: np.random.Generator) -> Batch[np.ndarray]:
        raise NotImplementedError


class QueryBatches(Batches):
    """The 1-N regime: distinct queries with all their answers, against every entity or a shared sample."""

    def __init__(self, index: AnswerIndex, settings: Settings) -> None:
        super().__init__(index, settings, len(index))
        self._odds = index.counts**settings.draw_power
        self._odds *= len(index) / self._odds.sum()
        self.candidate_count = index.entity_count
        if 0 < settings.candidates < index.entity_count:
            # Entities that answer often make harder negatives.
            interest = np.sqrt(np.bincount(index.answers, minlength=index.entity_count) + 1)
            self._drawn = np.minimum(1, interest * settings.candidates / interest.sum())
            # Each query's entity and one of its answers join the sample too.
            per_answer = np.repeat(self._odds / index.counts, index.counts)
            joins = np.bincount(index.answers, per_answer, index.entity_count)
            joins += np.bincount(index.entities, self._odds, index.entity_count)
            self._chances = 1 - (1 - self._drawn) * np.exp(-joins / self.steps_per_epoch)
            self.candidate_count = math.ceil(self._chances.sum())

    def _examples(self, rng: np.random.Generator) -> Ids:
        # Evenly spaced draws: each query comes up as often as its odds say, to within one.
        places = np.searchsorted(np.cumsum(self._odds), np.arange(len(self.index)) + rng.random(), "right")
        return places.clip(max=len(self.index) - 1)

    def _batch(self, examples: Ids, rng: np.random.Generator) -> Batch[np.ndarray]:
        index = self.index
        counts = index.counts[examples]
        entities = index.entities[examples]
        answers = index.answers[index.starts[examples] + rng.integers(counts)]
        weights = counts**self.settings.weight_power
        rows, columns = index.answers_at(examples)
        shares = np.ones(len(rows))
        candidates = chances = None
        if self.candidate_count < index.entity_count:
            # A sample of one size at every step, since each new shape costs a new kernel and more memory.
            turns = rng.random(index.entity_count) / self._drawn
            turns[answers] = turns[entities] = -1
            chosen = turns <= np.partition(turns, self.candidate_count - 1)[self.candidate_count - 1]
            candidates = np.flatnonzero(chosen)
            chances = self._chances[candidates]
            present = chosen[columns]
            rows, columns = rows[present], (np.cumsum(chosen) - 1)[columns[present]]
            shares = 1 / chances[columns]
        shares /= np.bincount(rows, shares)[rows]
        weights /= weights.sum()
        relations = index.relations[examples]
        return Batch(entities, relations, answers, weights, rows, columns, shares, candidates, chances)


class FactBatches(Batches):
    """The sampled regime: each fact, in each direction, with negatives that do not answer its query."""

    def __init__(self, index: AnswerIndex, settings: Settings) -> None:
        super().__init__(index, settings, len(index.answers))
        self._negatives = min(settings.negatives, index.entity_count - int(index.counts.max()))
        if not self._negatives:
            raise IntseError("Every entity answers one of the queries, leaving no negatives. Set regime=1-n.")
        self.candidate_count = 1 + self._negatives

    def _batch(self, examples: Ids, rng: np.random.Generator) -> Batch[np.ndarray]:
        index, size = self.index, len(examples)
        queries = np.searchsorted(index.starts, examples, "right") - 1
        answers = index.answers[examples]
        candidates = np.column_stack([answers, self._draw_negatives(queries, rng)])
        ones, rows = np.ones(size), np.arange(size)
        entities, relations = index.entities[queries], index.relations[queries]
        weights = ones
        if self.settings.rare_first:  # as in RotatE's code, which starts each query's count at 3
            weights = (
                index.counts[queries] + index.counts[index.places(answers, index.inverse(relations))] + 6
            ) ** -0.5
        return Batch(entities, relations, answers, weights / weights.sum(), rows, 0 * rows, ones, candidates)

    def _draw_negatives(self, queries: Ids, rng: np.random.Generator) -> Ids:
        """Uniform, without replacement: a random window on each query's non-answers, in one shuffle."""
        count, answer_counts = self.index.entity_count, self.index.counts[queries]
        place_of = rng.permutation(count)
        entity_at = np.empty_like(place_of)
        entity_at[place_of] = np.arange(count)
        free = (count - answer_counts)[:, None]
        wanted = (rng.integers(free) + np.arange(self._negatives)) % free
        # The n-th free place is n, plus the answers that have at most n free places before them.
        rows, answers = self.index.answers_at(queries)
        firsts = np.cumsum(answer_counts) - answer_counts
        free_before = np.sort(rows * count + place_of[answers]) - (np.arange(len(rows)) - firsts[rows])
        keys = np.arange(len(queries))[:, None] * count + wanted
        return entity_at[wanted + np.searchsorted(free_before, keys, "right") - firsts[:, None]]


REGIMES: dict[str, type[QueryBatches | FactBatches]] = {"1-n": QueryBatches, "sampled": FactBatches}
