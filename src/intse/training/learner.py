"""One step of training. Precision is applied here, from outside the model."""

import numpy as np
import torch
from torch import Tensor, nn

from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts
from intse.hardware import choose_precision, working_in
from intse.models import Model
from intse.settings import Settings
from intse.training.batches import REGIMES, on_device
from intse.training.losses import LOSSES
from intse.training.optimizer import Optimizer
from intse.training.priors import mirror_images
from intse.training.regularisers import Regularisers


class Learner:
    """A model with the facts that it learns from, and all that changes as it does."""

    def __init__(self, model: Model, facts: Facts, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.device = model.entities.weight.device
        self.dtype = getattr(torch, choose_precision(settings.precision, self.device))
        sizes = model.entity_count, model.relation_count
        if settings.mirror_share:
            facts = np.concatenate([facts, mirror_images(facts, *sizes, settings.mirror_share)])
        self.batches = REGIMES[settings.regime](AnswerIndex(facts, *sizes), settings)
        self._regularisers = Regularisers(model, settings).to(self.device)
        self._trained = nn.ModuleDict({"model": model, "regularisers": self._regularisers})
        self._optimizer = Optimizer(self._trained, settings, self.dtype)
        # Otherwise each look-up fills a table of zeros, which a GPU does faster than it handles sparse ones.
        model.entities.sparse_gradient = self.device.type == "cpu"

    def step(self, number: int, rate: float) -> tuple[Tensor, int]:
        """Train on one batch. Returns its loss, still on the device, and its size."""
        batch = on_device(self.batches.at(number), self.device)
        with working_in(self.dtype, self.device):
            scores = self.model(batch.entities, batch.relations, batch.candidates)
            extra = self._regularisers(self.model, batch)
        loss, gradient = LOSSES[self.settings.loss](
            scores.detach(), batch, self.settings, self.model.entity_count
        )
        if extra is None:
            scores.backward(gradient)
        else:
            torch.autograd.backward([scores, extra], [gradient, torch.ones_like(extra)])
        self._optimizer.step(rate)
        return loss, len(batch.entities)

    def state(self) -> dict[str, Tensor]:
        """Every tensor needed to go on from here, random numbers included."""
        optimizer = {f"optimizer.{name}": tensor for name, tensor in self._optimizer.state.items()}
        return {**self._trained.state_dict(), **optimizer, self._rng_name: self._generator.get_state()}

    def restore(self, saved: dict[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            if name != self._rng_name:
                tensor.copy_(saved[name])
        if self._rng_name in saved:  # not so where the run has moved to another kind of device
            self._generator.set_state(saved[self._rng_name])

    @property
    def _rng_name(self) -> str:
        return f"random.{self.device.type}"

    @property
    def _generator(self) -> torch.Generator:
        on_cpu = self.device.type == "cpu"
        return torch.default_generator if on_cpu else torch.cuda.default_generators[self.device.index]
