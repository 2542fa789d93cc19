"""Drawing batches. Each is a function of the seed and its step alone, so resuming needs no state."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from intse.errors import IntseError
from intse.graph.answers import AnswerIndex, concatenated_ranges
from intse.graph.graph import Ids
from intse.settings import Settings
from intse.training.batch import Batch, touched_entities
from intse.training.candidates import CandidateSample
from intse.training.data import TrainingData

_MOST_ANSWERS = 256  # of one query, to look for among sampled candidates; a hub may have millions
_MOST_FALSE = 16  # of one query's known false answers, to bring into one batch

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


class QueryBatches(Batches):
    """The 1-N regime: distinct queries with all their answers, against every entity or a shared sample."""

    def __init__(self, data: TrainingData, settings: Settings) -> None:
        super().__init__(data, settings)
        index = self.index
        odds = index.counts**settings.draw_power
        if data.target is not None:
            odds *= self._target_odds()
        odds *= len(index) / odds.sum()
        self._bounds = np.cumsum(odds)
        self._sample, self.candidate_count = None, index.entity_count
        if 0 < settings.candidates < index.entity_count:
            # How often each query is in a micro-batch.
            frequencies = odds / (self.steps_per_epoch * self.micro_batch_count)
            groups = self._groups(index.relations)
            usual_counts = np.bincount(groups, frequencies)
            brought = self._brought(frequencies / usual_counts[groups], groups)
            self._sample = CandidateSample(index, brought, usual_counts, settings.candidates)
            self.candidate_count = self._sample.size

    def _count_examples(self) -> int:
        return len(self.index)

    def _groups(self, relations: Ids) -> Ids:
        """The queries of a group stay together when a batch is cut up."""
        return relations % (self.data.sizes[1] if self.settings.by_relation else 1)

    def _in_order(self, examples: Ids, step: int) -> Ids:
        places = np.random.default_rng([self.settings.seed, 4, step]).permutation(self.data.sizes[1])
        return examples[np.argsort(places[self._groups(self.index.relations[examples])], kind="stable")]

    def _brought(self, shares: NDArray[np.float64], groups: Ids) -> sparse.csr_array:
        """How often a query of each group brings each entity in, given each query's share of its group."""
        index = self.index

        def table(queries: Ids, entities: Ids, chances: np.ndarray | float) -> sparse.csr_array:
            shape = index.entity_count, groups.max() + 1
            return sparse.csr_array((shares[queries] * chances, (entities, groups[queries])), shape)

        every = np.arange(len(index))
        asking = np.repeat(every, index.counts)
        brought = table(every, index.entities, 1) + table(asking, index.answers, 1 / index.counts[asking])
        if len(self.data.false):
            queries, false = self.false.answers_to(index.entities, index.relations)
            brought += table(queries, false, np.minimum(1, _MOST_FALSE / np.bincount(queries)[queries]))
        return brought

    def _batch(self, examples: Ids, step: int, rng: np.random.Generator) -> Batch[np.ndarray]:
        index = self.index
        starts, counts = index.starts[examples], index.counts[examples]
        entities, relations = index.entities[examples], index.relations[examples]
        drawn = rng.integers(counts)
        answers = index.answers[starts + drawn]
        weights = counts**self.settings.weight_power
        candidates = chances = None
        if self._sample is None:
            rows, columns = index.answers_at(examples)
            shares = np.ones(len(rows))
        else:
            joining = [entities, answers]
            if len(self.data.false):
                joining.append(self._some_false(entities, relations, _MOST_FALSE, rng)[2])
            candidates, chances = self._sample.draw(np.concatenate(joining), self._groups(relations), rng)
            if self.settings.loss == "softmax":  # it can learn from any fair sample of the answers
                skipped = drawn - drawn % _MOST_ANSWERS
                starts, counts = starts + skipped, np.minimum(counts - skipped, _MOST_ANSWERS)
            rows, columns = self._sample.find(starts, counts, index.answers, candidates)
            shares = 1 / chances[columns]
        shares /= np.bincount(rows, shares)[rows]
        batch = Batch(entities, relations, answers, weights, rows, columns, shares, candidates, chances)
        return self._with_types(self._with_false(batch))

    def _with_false(self, batch: Batch[np.ndarray]) -> Batch[np.ndarray]:
        if not len(self.data.false):
            return batch
        if self._sample is None or batch.candidates is None:
            rows, columns = self.false.answers_to(batch.entities, batch.relations)
        else:
            ranges = self.false.ranges(batch.entities, batch.relations)
            rows, columns = self._sample.find(*ranges, self.false.answers, batch.candidates)
        return replace(batch, false_rows=rows, false_columns=columns)

    def _with_types(self, batch: Batch[np.ndarray]) -> Batch[np.ndarray]:
        if (types := self.data.types) is None:
            return batch
        groups = types.group_of if batch.candidates is None else types.group_of[batch.candidates]
        allowed = self._takes.take(groups, 1).astype(np.float32)
        return replace(batch, allowed=allowed, type_rules=self._type_rules[batch.relations])


class FactBatches(Batches):
    """The sampled regime: each fact, in each direction, with negatives that do not answer its query."""

    def __init__(self, data: TrainingData, settings: Settings) -> None:
        super().__init__(data, settings)
        index = self.index
        self._negatives = min(settings.negatives, index.entity_count - int(index.counts.max()))
        if not self._negatives:
            raise IntseError("Every entity answers one of the queries, leaving no negatives. Set regime=1-n.")
        self.candidate_count = 1 + self._negatives
        self._shuffle = lru_cache(1)(partial(_shuffle, index.entity_count, settings.seed))
        if data.target is not None:
            odds = np.repeat(self._target_odds(), index.counts)
            self._bounds = np.cumsum(odds / odds.mean())
        if data.types is not None:
            self._taken = [np.flatnonzero(rule[data.types.group_of]) for rule in self._takes]

    def _count_examples(self) -> int:
        return len(self.index.answers)

    def _batch(self, examples: Ids, step: int, rng: np.random.Generator) -> Batch[np.ndarray]:
        index, size = self.index, len(examples)
        queries = np.searchsorted(index.starts, examples, "right") - 1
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
                entities, relations, min(_MOST_FALSE, self._negatives // 2 or 1), rng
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


def _penalty_scales(index: AnswerIndex, power: float) -> NDArray[np.float64]:
    """For each entity, the factor on its vector that gives its cubed values their share of the penalty.

    The shares are 1 on average over the facts, so that the power moves the penalty without changing its sum.
    """
    fact_counts = np.bincount(index.answers, minlength=index.entity_count)
    shares = (fact_counts + 1.0) ** -power
    return np.cbrt(shares / np.average(shares, weights=fact_counts))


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


REGIMES: dict[str, type[QueryBatches | FactBatches]] = {"1-n": QueryBatches, "sampled": FactBatches}
