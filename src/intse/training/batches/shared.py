"""The regimes in which a micro-batch's queries share their candidates: every entity, or a sample."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from intse.graph.graph import Ids
from intse.settings import Settings
from intse.training.batch import Batch
from intse.training.batches.epochs import MOST_FALSE, Batches
from intse.training.candidates import CandidateSample
from intse.training.data import TrainingData

Chances = NDArray[np.float64]  # that each candidate had of being drawn

_MOST_ANSWERS = 256  # of one query, to look for among sampled candidates; a hub may have millions


class SharedBatches(Batches):
    """The sample of candidates, and what types and false facts say of them."""

    def __init__(self, data: TrainingData, settings: Settings, draw_power: float) -> None:
        super().__init__(data, settings)
        index = self.index
        self._sample, self.candidate_count = None, index.entity_count
        if 0 < settings.candidates < index.entity_count:
            # How often each query is in a micro-batch.
            frequencies = self._draws_per_epoch(draw_power) / (self.steps_per_epoch * self.micro_batch_count)
            groups = self._groups(index.relations)
            usual_counts = np.bincount(groups, frequencies)
            brought = self._brought(frequencies / usual_counts[groups], groups)
            self._sample = CandidateSample(index, brought, usual_counts, settings.candidates)
            self.candidate_count = self._sample.size

    def _draws_per_epoch(self, power: float) -> NDArray[np.float64]:
        """Of each query, if it is drawn by its answers' count to this power."""
        odds = self.index.counts**power
        if self.data.target is not None:
            odds *= self._target_odds()
        return odds * (self.example_count / odds.sum())

    def _queries_of(self, examples: Ids) -> Ids:
        raise NotImplementedError

    def _groups(self, relations: Ids) -> Ids:
        """The queries of a group stay together when a batch is cut up."""
        return relations % (self.data.sizes[1] if self.settings.by_relation else 1)

    def _in_order(self, examples: Ids, step: int) -> Ids:
        places = np.random.default_rng([self.settings.seed, 4, step]).permutation(self.data.sizes[1])
        groups = self._groups(self.index.relations[self._queries_of(examples)])
        return examples[np.argsort(places[groups], kind="stable")]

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
            brought += table(queries, false, np.minimum(1, MOST_FALSE / np.bincount(queries)[queries]))
        return brought

    def _candidates(self, queries: Ids, answers: Ids, rng: np.random.Generator) -> tuple[Ids, Chances]:
        """A sample that holds these answers, and the queries' own entities."""
        assert self._sample is not None
        entities, relations = self.index.entities[queries], self.index.relations[queries]
        joining = [entities, answers]
        if len(self.data.false):
            joining.append(self._some_false(entities, relations, MOST_FALSE, rng)[2])
        return self._sample.draw(np.concatenate(joining), self._groups(relations), rng)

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


class QueryBatches(SharedBatches):
    """The 1-N regime: distinct queries, each with all its answers."""

    def __init__(self, data: TrainingData, settings: Settings) -> None:
        super().__init__(data, settings, settings.draw_power)
        self._bounds = np.cumsum(self._draws_per_epoch(settings.draw_power))

    def _count_examples(self) -> int:
        return len(self.index)

    def _queries_of(self, examples: Ids) -> Ids:
        return examples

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
            candidates, chances = self._candidates(examples, answers, rng)
            if self.settings.loss == "softmax":  # it can learn from any fair sample of the answers
                skipped = drawn - drawn % _MOST_ANSWERS
                starts, counts = starts + skipped, np.minimum(counts - skipped, _MOST_ANSWERS)
            rows, columns = self._sample.find(starts, counts, index.answers, candidates)
            shares = 1 / chances[columns]
        shares /= np.bincount(rows, shares)[rows]
        batch = Batch(entities, relations, answers, weights, rows, columns, shares, candidates, chances)
        return self._with_types(self._with_false(batch))


class FactBatches(SharedBatches):
    """The 1-vs-all regime: each fact, in each direction. Its query's other answers are rivals like any other.

    On average its gradient is that of 1-N with `draw_power=1`. But it overfits less, probably because a
    fact is met only once in an epoch, when the model has half forgotten it.
    """

    def __init__(self, data: TrainingData, settings: Settings) -> None:
        super().__init__(data, settings, draw_power=1.0)
        self._draw_facts_by_target()

    def _count_examples(self) -> int:
        return len(self.index.answers)

    def _queries_of(self, examples: Ids) -> Ids:
        return self.index.queries_at(examples)

    def _batch(self, examples: Ids, step: int, rng: np.random.Generator) -> Batch[np.ndarray]:
        index, queries = self.index, self._queries_of(examples)
        entities, relations = index.entities[queries], index.relations[queries]
        columns = answers = index.answers[examples]
        candidates = chances = None
        if self._sample is not None:
            candidates, chances = self._candidates(queries, answers, rng)
            columns = np.searchsorted(candidates, answers)
        rows, ones = np.arange(len(examples)), np.ones(len(examples))
        batch = Batch(entities, relations, answers, ones, rows, columns, ones, candidates, chances)
        return self._with_types(self._with_false(batch))
