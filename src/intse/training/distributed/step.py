"""A step that is shared out. Batch norm uses each process's own part of the batch."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from torch import Tensor, distributed

from intse.evaluation.metrics import Ranks
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts
from intse.settings import Settings
from intse.training.batch import Batch, on_device, part_of, touched_entities
from intse.training.data import TrainingData
from intse.training.distributed import exchange
from intse.training.distributed.shard import Shard
from intse.training.objective import Objective
from intse.training.step import TrainStep


class ShardedStep(TrainStep):
    """Every process calls each method at the same point. Whole tensors exist in the first alone."""

    def __init__(
        self, shard: Shard, data: TrainingData, settings: Settings, objective: type[Objective] = Objective
    ) -> None:
        super().__init__(shard.model, data, settings, objective)
        self.shard, self.process, self.entities = shard, distributed.get_rank(), shard.rows
        self.use_sparse_gradients(False)  # only dense ones can be added up
        stored = self.model.state_dict()
        self._running = [
            buffer
            for name, buffer in self.model.named_buffers()
            if name in stored and buffer.is_floating_point()
        ]

    def _train_on(self, batch: Batch[np.ndarray], rate: float) -> Tensor:
        ids = touched_entities(batch, self.model.entity_count)
        window = self.shard.fetch(ids)
        loss = self._backward_to(window, on_device(_own_part(batch), self.device))
        replicated = [weight.grad for weight in self.trained.parameters() if weight.grad is not None]
        for statistic in self._running:
            statistic /= distributed.get_world_size()
        exchange.add_up([loss, *replicated, *self._running])
        self.shard.return_gradients(ids, window)
        self.optimizer.step(rate)
        return loss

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


def _own_part(batch: Batch[np.ndarray]) -> Batch[np.ndarray]:
    size, count = distributed.get_world_size(), len(batch.entities)
    if count < 2 * size:  # batch norm needs two, so each process takes all of them
        return replace(batch, weights=batch.weights / size)
    return part_of(batch, exchange.own_share(count))
