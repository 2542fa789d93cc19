"""A step whose micro-batches are dealt out to processes, as they otherwise are to threads."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, distributed

from intse.evaluation.metrics import Ranks
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts
from intse.settings import Settings
from intse.training.batch import Batch, on_device, part_of, touched_entities
from intse.training.data import TrainingData
from intse.training.distributed import exchange
from intse.training.distributed.shard import Shard
from intse.training.gradients import Gradient, RowGradient, summed
from intse.training.learner import ROW_NAMES
from intse.training.objective import Objective
from intse.training.step import ObjectiveMaker, TrainStep


class ShardedStep(TrainStep):
    """Every process calls each method at the same point. Whole tensors exist in the first alone."""

    def __init__(
        self, shard: Shard, data: TrainingData, settings: Settings, objective: ObjectiveMaker = Objective
    ) -> None:
        super().__init__(shard.model, data, settings, objective)
        self.shard, self.entities = shard, shard.rows
        stored = self.model.state_dict()
        self._running = [
            buffer
            for name, buffer in self.model.named_buffers()
            if name in stored and buffer.is_floating_point()
        ]

    def _train_on(self, number: int, rate: float) -> Tensor:
        size, own = distributed.get_world_size(), distributed.get_rank()
        batches = [make() for make in self.batches.micro_batches_at(number)]
        if len(batches) % size:
            batches = [piece for batch in batches for piece in _pieces(batch)]
        learner, losses, of_network, of_rows = self.learners[0], [], [], []
        for first in range(0, len(batches), size):
            wanted = [
                touched_entities(batch, self.model.entity_count) for batch in batches[first : first + size]
            ]
            self._seed(learner, number, first + own)
            batch = on_device(replace(batches[first + own], touched=wanted[own]), self.device)
            learnt = learner.learn(batch, self.shard.fetch(wanted))
            rows = [learnt.gradients.pop(name, None) for name in ROW_NAMES]
            values = [some.values for some in rows if isinstance(some, RowGradient)]
            of_rows += self.shard.return_gradients(wanted, values)
            losses.append(learnt.loss)
            of_network.append(learnt.gradients)
        loss = torch.stack(losses).sum()
        gradients = [dict(zip(ROW_NAMES, some, strict=False)) for some in of_rows]
        self.optimizer.step([self._added_up(of_network, loss), *gradients], rate, self.workers)
        return loss

    def _added_up(self, batches: list[dict[str, Gradient]], loss: Tensor) -> dict[str, Tensor]:
        """Over every process, in one message with the loss and the mean of the running statistics."""
        weights = dict(self.trained.named_parameters())
        gradients = {name: summed([batch[name] for batch in batches], weights[name]) for name in batches[0]}
        for statistic in self._running:
            statistic /= distributed.get_world_size()
        exchange.add_up([loss, *gradients.values(), *self._running])
        return gradients

    def rank(self, facts: Facts, known: AnswerIndex) -> Ranks:
        with self._reading_whole_rows():
            ranks = self.shard.rank(facts, known, types=self.data.types, dtype=self.dtype)
        self.model.train()
        return ranks

    def weights(self) -> Mapping[str, Tensor]:
        return self.shard.whole(super().weights())

    def state(self) -> Mapping[str, Tensor]:
        return self.shard.whole(self.held())

    def _fill(self, held: Mapping[str, Tensor], saved: Mapping[str, Tensor]) -> None:
        self.shard.fill(held, saved)


def _pieces(batch: Batch[np.ndarray]) -> list[Batch[np.ndarray]]:
    """One for each process."""
    size, count = distributed.get_world_size(), len(batch.entities)
    if count < 2 * size:  # batch norm needs two, so each process takes all of them
        return [replace(batch, weights=batch.weights / size)] * size
    return [part_of(batch, queries) for queries in exchange.shares(count)]
