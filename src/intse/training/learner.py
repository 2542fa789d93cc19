"""All that is trained, and its gradients for one micro-batch."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from intse.hardware import working_in
from intse.models import Model
from intse.models.randomness import drawing_from
from intse.models.table import Window
from intse.training.batch import Batch
from intse.training.gradients import Gradient, RowGradient
from intse.training.objective import Objective
from intse.training.side import SideParts

ROW_NAMES = "model.entities.weight", "model.entities.bias"


@dataclass(frozen=True)
class Learnt:
    loss: Tensor
    gradients: dict[str, Gradient]  # by the weights' names in `Learner.trained`


class Learner:
    """One thread uses it at a time. Precision and randomness are applied here, from outside the model."""

    def __init__(self, model: Model, objective: Objective, side: SideParts | None) -> None:
        self.model, self.objective, self.side = model, objective, side
        self.trained = nn.ModuleDict({"model": model, **dict(objective.named_children())})
        if side:
            self.trained["side"] = side
        self.generator = torch.Generator(model.entities.device)
        self._is_plugin = not type(model).__module__.startswith("intse.")  # it may use PyTorch's own dropout

    def twin(self) -> Learner:
        """For another thread: the very same weights, but gradients and running statistics of its own."""
        stored = self.trained.state_dict()
        shared = {id(buffer): buffer for name, buffer in self.trained.named_buffers() if name not in stored}
        for weight in self.trained.parameters():
            shared[id(weight)] = nn.Parameter(weight.data, weight.requires_grad)
        return Learner(*copy.deepcopy((self.model, self.objective, self.side), shared))

    def learn(self, batch: Batch[Tensor], rows: list[Tensor] | None = None) -> Learnt:
        """`rows` are those of the batch's entities, if the model's own table does not hold them."""
        ids = batch.row_ids
        window = None if ids is None else Window(ids, *(rows or self.model.entities.copy_rows(ids)))
        with drawing_from(self.generator, redirect=self._is_plugin):
            loss = self._backward_to(window, batch) if window else self.objective.backward(self.model, batch)
        gradients: dict[str, Gradient] = {}
        for name, weight in self.trained.named_parameters():
            if weight.grad is not None:
                gradients[name], weight.grad = weight.grad.to_dense(), None
        if window:
            for name, values in zip(ROW_NAMES, window.row_gradients(), strict=False):
                gradients[name] = RowGradient(window.ids, values)
        return Learnt(loss, gradients)

    def _backward_to(self, window: Window, batch: Batch[Tensor]) -> Tensor:
        if self.side is None:
            with self.model.reading(window):
                return self.objective.backward(self.model, batch)
        # A model may look a row up several times, but the map runs once for each entity.
        with working_in(self.objective.dtype, window.device):
            rows = self.side(window.ids, window())
        whole = window.with_vectors(rows.detach())
        with self.model.reading(whole):
            loss = self.objective.backward(self.model, batch)
        rows.backward(whole.row_gradients()[0])
        return loss
