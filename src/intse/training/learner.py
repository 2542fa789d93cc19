"""One step of training. Precision is applied here, from outside the model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from intse.evaluation.metrics import Ranks
from intse.evaluation.ranking import rank
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts
from intse.hardware import choose_precision, working_in
from intse.models import Model
from intse.models.table import Window
from intse.settings import Settings
from intse.training.batches import REGIMES, Batch, on_device, touched_entities
from intse.training.losses import LOSSES
from intse.training.optimizer import Optimizer, Rate
from intse.training.priors import mirror_images
from intse.training.regularisers import Regularisers
from intse.training.replay import Replayer
from intse.training.teacher import new_teacher


class Learner:
    """A model with the facts that it learns from, and all that changes as it does."""

    process = 0  # its number, where several share the work

    def __init__(self, model: Model, facts: Facts, settings: Settings) -> None:
        self.model, self.settings = model.train(), settings
        self.device = model.entities.weight.device
        self.dtype = getattr(torch, choose_precision(settings.precision, self.device))
        sizes = model.entity_count, model.relation_count
        if settings.mirror_share:
            facts = np.concatenate([facts, mirror_images(facts, *sizes, settings.mirror_share)])
        self.batches = REGIMES[settings.regime](AnswerIndex(facts, *sizes), settings)
        torch.default_generator.manual_seed(settings.seed)
        self._teacher = new_teacher(*sizes, settings)
        self._regularisers = Regularisers(self._teacher or model, settings)
        self._trained = nn.ModuleDict({"model": model, "regularisers": self._regularisers})
        if self._teacher:
            self._trained["teacher"] = self._teacher
        self._trained.to(self.device)
        self._optimizer = Optimizer(self._trained, settings, self.dtype, model.entities)
        # Otherwise each look-up fills a table of zeros, which a GPU does faster than it handles sparse ones.
        for learning in filter(None, (model, self._teacher)):
            learning.entities.sparse_gradient = self.device.type == "cpu"
        self.replayer = Replayer(self.device) if self.device.type == "cuda" else None

    def step(self, number: int, rate: float) -> tuple[Tensor, int]:
        """Train on one batch. Returns its loss, still on the device, and its size."""
        batch = self.batches.at(number)
        self._seed_dropout(number)
        return self._train_on(batch, rate), len(batch.entities)

    def _train_on(self, batch: Batch[np.ndarray], rate: float) -> Tensor:
        if self.settings.row_rate:
            batch = replace(batch, touched=touched_entities(batch, self.model.entity_count))
        if self.replayer:
            return self.replayer.run(self._learn, batch, rate)
        return self._learn(on_device(batch, self.device), rate)

    def _learn(self, batch: Batch[Tensor], rate: Rate) -> Tensor:
        """Nothing here waits for a value or branches on one, so a GPU can record it."""
        self._optimizer.release()  # any gradients of a recording that failed
        loss = self.find_gradients(batch)
        self._optimizer.step(rate)
        return loss

    def find_gradients(self, batch: Batch[Tensor]) -> Tensor:
        """Leaves them on the weights, and returns the loss."""
        if (ids := batch.touched) is None:
            return self._backward(batch)
        table = self.model.entities
        window = Window(ids, *(rows.detach().index_select(0, ids) for rows in table.parameters()))
        with self.model.reading(window):
            loss = self._backward(batch)
        for rows, seen in zip(table.parameters(), window.parameters(), strict=True):
            set_row_gradients(rows, ids, seen.grad)
        return loss

    def _backward(self, batch: Batch[Tensor]) -> Tensor:
        scores, loss, gradient = self._scored(self.model, batch)
        ends = [(scores, gradient)]
        if self._teacher:
            teacher_scores, _, teacher_gradient = self._scored(self._teacher, batch)
            # Each is a prediction less the facts, so the difference has the teacher's as its target.
            gradient -= teacher_gradient
            ends.append((teacher_scores, teacher_gradient))
        with working_in(self.dtype, self.device):
            if (extra := self._regularisers(self._teacher or self.model, batch)) is not None:
                ends.append((extra, torch.ones_like(extra)))
        outputs, gradients = zip(*ends, strict=True)
        torch.autograd.backward(outputs, gradients)
        return loss

    def _scored(self, model: Model, batch: Batch[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """The scores, their loss against the facts, and its gradient."""
        with working_in(self.dtype, self.device):
            scores = model(batch.entities, batch.relations, batch.candidates)
        return scores, *LOSSES[self.settings.loss](scores.detach(), batch, self.settings, model.entity_count)

    def _seed_dropout(self, step: int) -> None:
        """Afresh at each step, so that a checkpoint needs no random state."""
        on_cpu = self.device.type == "cpu"
        generator = torch.default_generator if on_cpu else torch.cuda.default_generators[self.device.index]
        (seed,) = np.random.SeedSequence([self.settings.seed, 2, step, self.process]).generate_state(1)
        generator.manual_seed(int(seed))

    def rank(self, facts: Facts, known: AnswerIndex) -> Ranks:
        """With the network in its training precision."""
        ranks = rank(Scorer(self.model.eval(), dtype=self.dtype), facts, known)
        self.model.train()
        return ranks

    def weights(self) -> Mapping[str, Tensor]:
        return self.model.state_dict()

    def state(self) -> Mapping[str, Tensor]:
        """Every tensor needed to go on from here."""
        return self._held()

    def restore(self, *, saved: Mapping[str, Tensor]) -> None:
        for name, tensor in self._held().items():
            tensor.copy_(saved[name])

    def _held(self) -> dict[str, Tensor]:
        optimizer = {f"optimizer.{name}": tensor for name, tensor in self._optimizer.state.items()}
        return {**self._trained.state_dict(), **optimizer}


def set_row_gradients(table: Tensor, rows: Tensor, values: Tensor | None) -> None:
    """`rows` are sorted and distinct."""
    if values is not None:
        table.grad = torch.sparse_coo_tensor(
            rows[None], values, table.shape, is_coalesced=True, check_invariants=False
        )
