"""One step of training. Precision and randomness are applied here, from outside the model."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from intse.adam import Rate
from intse.evaluation.metrics import Ranks
from intse.evaluation.ranking import rank
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts
from intse.hardware import choose_precision, working_in
from intse.models import Model
from intse.models.randomness import drawing_from
from intse.models.table import Window
from intse.settings import Settings
from intse.training.batch import Batch, on_device, touched_entities
from intse.training.batches import REGIMES
from intse.training.data import TrainingData
from intse.training.objective import Objective
from intse.training.optimizer import Optimizer
from intse.training.replay import Replayer
from intse.training.side import SideParts


class TrainStep:
    """A model with the facts that it learns from, and all that changes as it does."""

    process = 0  # its rank, where several share the work
    entities = slice(None)  # those whose rows it holds

    def __init__(
        self, model: Model, data: TrainingData, settings: Settings, objective: type[Objective] = Objective
    ) -> None:
        self.model, self.data, self.settings = model.train(), data, settings
        self.device = model.entities.device
        self.dtype = getattr(torch, choose_precision(settings.precision, self.device))
        self.batches = REGIMES[settings.regime](data, settings)
        with drawing_from(torch.Generator().manual_seed(settings.seed)):
            self.objective = objective(model, settings, self.dtype).to(self.device)
            self.side = SideParts(data, settings, self.dtype).to(self.device) if settings.side_units else None
        self.trained = nn.ModuleDict({"model": model, **dict(self.objective.named_children())})
        if self.side:
            self.trained["side"] = self.side
        self.optimizer = Optimizer(self.trained, settings, self.dtype, model.entities)
        self.use_sparse_gradients(self.device.type == "cpu")
        self.generator = torch.Generator(self.device)
        self._is_plugin = not type(model).__module__.startswith("intse.")  # it may use PyTorch's own dropout
        self.replayer = Replayer(self.generator) if self.device.type == "cuda" else None

    def use_sparse_gradients(self, sparse: bool) -> None:
        """Otherwise each look-up fills a table of zeros, which only a GPU does faster."""
        for module in self.trained.values():
            if isinstance(module, Model):
                module.entities.sparse_gradient = sparse

    def start_side_map(self, weights: Mapping[str, Tensor]) -> None:
        """From the same saved weights as the model, whose rows include what the map adds."""
        if self.side:
            self._fill(self.side.state_dict(), weights)
            self.side.take_out_of(self.model.entities, self.entities)

    def run(self, number: int, rate: float) -> tuple[Tensor, int]:
        """Train on one batch. Returns its loss, still on the device, and its size."""
        batch = self.batches.at(number)
        # Afresh at each step, so that a checkpoint needs no random state.
        (seed,) = np.random.SeedSequence([self.settings.seed, 2, number, self.process]).generate_state(1)
        with drawing_from(self.generator.manual_seed(int(seed)), redirect=self._is_plugin):
            return self._train_on(batch, rate), len(batch.entities)

    def _train_on(self, batch: Batch[np.ndarray], rate: float) -> Tensor:
        if self.settings.row_rate or self.side:
            batch = replace(batch, touched=touched_entities(batch, self.model.entity_count))
        if self.replayer:
            return self.replayer.run(self._learn, batch, rate)
        return self._learn(on_device(batch, self.device), rate)

    def _learn(self, batch: Batch[Tensor], rate: Rate) -> Tensor:
        """Nothing here waits for a value or branches on one, so a GPU can record it."""
        self.optimizer.release()  # any gradients of a recording that failed
        loss = self.find_gradients(batch)
        self.optimizer.step(rate)
        return loss

    def find_gradients(self, batch: Batch[Tensor]) -> Tensor:
        """Leaves them on the weights, and returns the loss."""
        if (ids := batch.touched) is None:
            return self.objective.backward(self.model, batch)
        window = Window(ids, *self.model.entities.copy_rows(ids))
        loss = self._backward_to(window, batch)
        self.model.entities.set_row_gradients(ids, window.row_gradients())
        return loss

    def _backward_to(self, window: Window, batch: Batch[Tensor]) -> Tensor:
        if self.side is None:
            with self.model.reading(window):
                return self.objective.backward(self.model, batch)
        # A model may look a row up several times, but the map runs once for each entity.
        with working_in(self.dtype, self.device):
            rows = self.side(window.ids, window())
        whole = window.with_vectors(rows.detach())
        with self.model.reading(whole):
            loss = self.objective.backward(self.model, batch)
        rows.backward(whole.row_gradients()[0])
        return loss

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

    def restore(self, saved: Mapping[str, Tensor], *, with_model: bool = True) -> None:
        held = self.held()
        self._fill({name: held[name] for name in held if with_model or not name.startswith("model.")}, saved)

    def _fill(self, held: Mapping[str, Tensor], saved: Mapping[str, Tensor]) -> None:
        for name, tensor in held.items():
            tensor.copy_(saved[name])
