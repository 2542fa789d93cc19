"""A learner whose every step is shared out. Batch norm uses each process's own part of the batch."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from torch import Tensor, distributed

from intse.evaluation.metrics import Ranks
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts
from intse.settings import Settings
from intse.training.batches import Batch, on_device, part_of, touched_entities
from intse.training.learner import Learner
from intse.training.team import exchange
from intse.training.team.orders import together
from intse.training.team.shard import Shard, Tensors


class TeamLearner(Learner):
    @together
    def __init__(
        self,
        sizes: tuple[int, int],
        facts: Facts,
        settings: Settings,
        device_type: str,
        *,
        weights: Tensors | None = None,
    ) -> None:
        self.shard = Shard(sizes, settings, device_type, weights=weights)
        super().__init__(self.shard.model, facts, settings)
        self.process = distributed.get_rank()
        if self._teacher:  # each process holds all of it, and adds up whole gradients
            self._teacher.entities.sparse_gradient = False
        stored = self.model.state_dict()
        self._running = [
            buffer
            for name, buffer in self.model.named_buffers()
            if name in stored and buffer.is_floating_point()
        ]

    @together
    def step(self, number: int, rate: float) -> tuple[Tensor, int]:
        return super().step(number, rate)

    def _train_on(self, batch: Batch[np.ndarray], rate: float) -> Tensor:
        ids = touched_entities(batch, self.model.entity_count)
        window = self.shard.fetch(ids)
        with self.model.reading(window):
            loss = self._backward(on_device(_own_part(batch), self.device))
        replicated = [weight.grad for weight in self._trained.parameters() if weight.grad is not None]
        for statistic in self._running:
            statistic /= distributed.get_world_size()
        exchange.add_up([loss, *replicated, *self._running])
        self.shard.return_gradients(ids, window)
        self._optimizer.step(rate)
        return loss

    @together
    def rank(self, facts: Facts, known: AnswerIndex) -> Ranks:
        ranks = self.shard.rank(facts, known, self.dtype)
        self.model.train()
        return ranks

    @together
    def weights(self) -> Mapping[str, Tensor]:
        return self.shard.whole(super().weights())

    @together
    def state(self) -> Mapping[str, Tensor]:
        return self.shard.whole(self._held())

    @together
    def restore(self, *, saved: Tensors | None = None) -> None:
        self.shard.fill(self._held(), saved)


def _own_part(batch: Batch[np.ndarray]) -> Batch[np.ndarray]:
    size, count = distributed.get_world_size(), len(batch.entities)
    if count < 2 * size:  # batch norm needs two, so each process takes all of them
        return replace(batch, weights=batch.weights / size)
    return part_of(batch, exchange.own_share(count))
