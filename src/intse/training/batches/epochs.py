"""What the regimes share: the order of an epoch's examples, and how they are cut up."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from intse.graph.answers import AnswerIndex, concatenated_ranges
from intse.graph.graph import Ids
from intse.settings import Settings
from intse.training.batch import Batch, touched_entities
from intse.training.data import TrainingData

MOST_FALSE = 16  # of one query's known false answers, to bring into one batch

BatchMaker = Callable[[], Batch[np.ndarray]]


class Batches:
    """Draws the examples for each epoch and cuts them evenly, so that no batch is left with just one."""

    candidate_count: int  # of one query

    def __init__(self, data: TrainingData, settings: Settings) -> None:
        facts = data.with_mirror_images(settings.mirror_share) if settings.mirror_share else data.train
        self.index, self.false = AnswerIndex(facts, *data.sizes), AnswerIndex(data.false, *data.sizes)
        self.data, self.settings = data, settings
        self.example_count = count = self._count_examples()
        self.steps_per_epoch = min(math.ceil(count / settings.batch_size), count // 2)
        self.micro_batch_count = min(settings.micro_batches, count // self.steps_per_epoch // 2)
        self._bounds: NDArray[np.float64] | None = None  # running total of each example's draws in an epoch
        if data.types is not None:  # relations that take the same types share a rule
            self._takes, rules = np.unique(data.types.takes, axis=0, return_inverse=True)
            self._type_rules = rules.ravel()
        is_uneven = settings.penalty and settings.penalty_power
        self._penalty_scales = _penalty_scales(self.index, settings.penalty_power) if is_uneven else None
        self._epoch, self._cut = -1, [np.empty(0, np.int64)]

    def micro_batches_at(self, step: int) -> list[BatchMaker]:
        """For each of a step's micro-batches, a function that builds it, which any thread may call."""
        epoch, place = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            rng = np.random.default_rng([self.settings.seed, 0, epoch])
            self._epoch = epoch
            self._cut = np.array_split(rng.permutation(self._examples(rng)), self.steps_per_epoch)
        batches = np.array_split(self._in_order(self._cut[place], step), self.micro_batch_count)
        return [partial(self._micro_batch, examples, step, number) for number, examples in enumerate(batches)]

    def size_at(self, step: int) -> int:
        size, longer = divmod(self.example_count, self.steps_per_epoch)
        return size + (step % self.steps_per_epoch < longer)

    def _micro_batch(self, examples: Ids, step: int, number: int) -> Batch[np.ndarray]:
        batch = self._batch(examples, step, np.random.default_rng([self.settings.seed, 1, step, number]))
        if batch.row_ids is None and (self.settings.row_rate or self.settings.side_units):
            batch = replace(batch, touched=touched_entities(batch, self.index.entity_count))
        if (scales := self._penalty_scales) is not None:
            batch = replace(batch, penalty_scales=scales[np.column_stack([batch.entities, batch.answers])])
        return replace(batch, weights=batch.weights / (batch.weights.sum() * self.micro_batch_count))

    def _in_order(self, examples: Ids, step: int) -> Ids:
        return examples

    def _examples(self, rng: np.random.Generator) -> Ids:
        examples = np.arange(self.example_count)
        if self._bounds is None:
            return examples
        # Systematic sampling: each example comes up as often as its odds say, to within one.
        return np.searchsorted(self._bounds, examples + rng.random(), "right").clip(max=examples[-1])

    def _draw_facts_by_target(self) -> None:
        """For a regime whose examples are facts. Without a target, an epoch has each of them once."""
        if self.data.target is not None:
            odds = np.repeat(self._target_odds(), self.index.counts)
            self._bounds = np.cumsum(odds / odds.mean())

    def _target_odds(self) -> NDArray[np.float64]:
        """For each query: `target_weight` if it asks about the target, from either end, and otherwise 1."""
        is_target = self.index.relations % self.data.sizes[1] == self.data.target
        return np.where(is_target, self.settings.target_weight, 1.0)

    def _some_false(
        self, entities: Ids, relations: Ids, most: int, rng: np.random.Generator
    ) -> tuple[Ids, Ids, Ids]:
        """Up to `most` known false answers for each query: their rows, places within a row, and ids."""
        starts, counts = self.false.ranges(entities, relations)
        rows, places = concatenated_ranges(np.zeros_like(counts), np.minimum(counts, most))
        firsts = rng.integers(np.maximum(counts, 1))
        return rows, places, self.false.answers[starts[rows] + (firsts[rows] + places) % counts[rows]]

    def _count_examples(self) -> int:
        raise NotImplementedError

    def _batch(self, examples: Ids, step: int, rng: np.random.Generator) -> Batch[np.ndarray]:
        raise NotImplementedError


def _penalty_scales(index: AnswerIndex, power: float) -> NDArray[np.float64]:
    """For each entity, the factor on its vector that gives its cubed values their share of the penalty.

    The shares are 1 on average over the facts, so that the power moves the penalty without changing its sum.
    """
    fact_counts = np.bincount(index.answers, minlength=index.entity_count)
    shares = (fact_counts + 1.0) ** -power
    return np.cbrt(shares / np.average(shares, weights=fact_counts))
