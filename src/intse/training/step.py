"""One step of training: the gradients of each micro-batch, on threads, and then one update."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from intse.adam import Rate
from intse.evaluation.metrics import Ranks
from intse.evaluation.ranking import rank
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts
from intse.hardware import Workers, choose_precision
from intse.models import Model
from intse.models.randomness import drawing_from
from intse.settings import Settings
from intse.training.batch import Batch, on_device
from intse.training.batches import REGIMES, BatchMaker
from intse.training.data import TrainingData
from intse.training.learner import Learner, Learnt
from intse.training.objective import Objective
from intse.training.optimizer import Optimizer
from intse.training.replay import BatchesAhead, Replayer
from intse.training.side import SideParts
from intse.training.thinning import thinned_linear

ObjectiveMaker = Callable[[Model, Settings, torch.dtype], Objective]


class TrainStep:
    """A model with the facts that it learns from, and all that changes as it does."""

    entities = slice(None)  # those whose rows it holds

    def __init__(
        self, model: Model, data: TrainingData, settings: Settings, objective: ObjectiveMaker = Objective
    ) -> None:
        self.model, self.data, self.settings = model.train(), data, settings
        self.device = model.entities.device
        self.dtype = getattr(torch, choose_precision(settings.precision, self.device))
        self.batches = batches = REGIMES[settings.regime](data, settings)
        with drawing_from(torch.Generator().manual_seed(settings.seed)):
            self.objective = objective(model, settings, self.dtype).to(self.device)
            self.side = SideParts(data, settings, self.dtype).to(self.device) if settings.side_units else None
        # Otherwise each look-up fills a table of zeros, which only a GPU does faster.
        model.entities.sparse_gradient = self.device.type == "cpu"
        has_slow_products = self.device.type == "cpu" and self.dtype == torch.float32
        # In a taught run the setting is the teacher's.
        if settings.gradient_draws and has_slow_products and not settings.teacher_dimension:
            model.candidate_product = partial(thinned_linear, draws=settings.gradient_draws)
        first, count = Learner(model, self.objective, self.side), self.batches.micro_batch_count
        # One for each micro-batch and not for each thread, so that the number of threads changes no sum.
        self.learners = [first, *(first.twin() for _ in range(count - 1))]
        self.trained = first.trained
        self.optimizer = Optimizer(self.trained, settings, self.dtype, model.entities)
        self.workers = Workers(count if self.device.type == "cpu" else 1)
        self.replayer = Replayer(first.generator) if self.device.type == "cuda" and count == 1 else None
        self._ahead = BatchesAhead(lambda step: batches.micro_batches_at(step)[0])

    def start_side_map(self, weights: Mapping[str, Tensor]) -> None:
        """From the same saved weights as the model, whose rows include what the map adds."""
        if self.side:
            self._fill(self.side.state_dict(), weights)
            self.side.take_out_of(self.model.entities, self.entities)

    def run(self, number: int, rate: float) -> tuple[Tensor, int]:
        """Train on one batch. Returns its loss, still on the device, and its size."""
        return self._train_on(number, rate), self.batches.size_at(number)

    def _seed(self, learner: Learner, number: int, place: int) -> None:
        """Afresh at each step, so that a checkpoint needs no random state."""
        (seed,) = np.random.SeedSequence([self.settings.seed, 2, number, place]).generate_state(1)
        learner.generator.manual_seed(int(seed))

    def _train_on(self, number: int, rate: float) -> Tensor:
        for place, learner in enumerate(self.learners):
            self._seed(learner, number, place)
        if self.replayer:
            return self.replayer.run(self._train_on_one, self._ahead.at(number), rate)

        def learn(learner: Learner, make: BatchMaker) -> Learnt:
            return learner.learn(on_device(make(), self.device))

        makers = self.batches.micro_batches_at(number)
        jobs = [partial(learn, *pair) for pair in zip(self.learners, makers, strict=True)]
        return self._update(self.workers.run(jobs), rate)

    def _train_on_one(self, batch: Batch[Tensor], rate: Rate) -> Tensor:
        """Nothing here waits for a value or branches on one, so a GPU can record it."""
        self.trained.zero_grad()  # after a recording that failed
        return self._update([self.learners[0].learn(batch)], rate)

    def _update(self, learnt: list[Learnt], rate: Rate) -> Tensor:
        self.optimizer.step([each.gradients for each in learnt], rate, self.workers)
        return torch.stack([each.loss for each in learnt]).sum()

    def _reading_whole_rows(self) -> AbstractContextManager[None]:
        own = self.model.entities
        return self.model.reading(self.side.whole(own, self.entities) if self.side else own)

    def rank(self, facts: Facts, known: AnswerIndex) -> Ranks:
        """With the network in its training precision."""
        with self._reading_whole_rows():
            ranks = rank(Scorer(self.model.eval(), dtype=self.dtype), facts, known, types=self.data.types)
        self.model.train()
        return ranks

    def weights(self) -> Mapping[str, Tensor]:
        with self._reading_whole_rows():
            return self.model.state_dict() | (self.side.state_dict() if self.side else {})

    def state(self) -> Mapping[str, Tensor]:
        """Every tensor needed to go on from here."""
        return self.held()

    def held(self) -> dict[str, Tensor]:
        optimizer = {f"optimizer.{name}": tensor for name, tensor in self.optimizer.state.items()}
        return {**self.trained.state_dict(), **optimizer}

    def restore(self, saved: Mapping[str, Tensor], prefix: str = "") -> None:
        """The tensors whose names start so."""
        self._fill({name: tensor for name, tensor in self.held().items() if name.startswith(prefix)}, saved)

    def _fill(self, held: Mapping[str, Tensor], saved: Mapping[str, Tensor]) -> None:
        for name, tensor in held.items():
            tensor.copy_(saved[name])
