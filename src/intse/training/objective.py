"""What a step minimises: the loss on the facts, and terms that look at their embeddings."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from intse.hardware import working_in
from intse.models.base import Model
from intse.models.bilinear import ComplEx
from intse.models.parts.complex import conjugate, multiply
from intse.models.table import Table
from intse.settings import Settings
from intse.training.batch import Batch
from intse.training.losses import LOSSES


class Objective(nn.Module):
    """Its own weights are trained beside the model's, and a finished run does not keep them."""

    def __init__(self, model: Model, settings: Settings, dtype: torch.dtype) -> None:
        super().__init__()
        self.settings, self.dtype = settings, dtype
        self.regularisers = Regularisers(model, settings)

    def backward(self, model: Model, batch: Batch[Tensor]) -> Tensor:
        """Leaves gradients on the weights, and returns the model's loss on the facts."""
        scores, loss, gradient = self._scored(model, batch)
        self._backward([scores], [gradient], model, batch)
        return loss

    def _scored(self, model: Model, batch: Batch[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """The scores, their loss against the facts, and its gradient."""
        with working_in(self.dtype, batch.entities.device):
            scores = model(batch.entities, batch.relations, batch.candidates)
        return scores, *LOSSES[self.settings.loss](scores.detach(), batch, self.settings, model.entity_count)

    def _backward(
        self, scores: list[Tensor], gradients: list[Tensor], regularised: Model, batch: Batch[Tensor]
    ) -> None:
        with working_in(self.dtype, batch.entities.device):
            if (extra := self.regularisers(regularised, batch)) is not None:
                scores, gradients = [*scores, extra], [*gradients, torch.ones_like(extra)]
        torch.autograd.backward(scores, gradients)


class Regularisers(nn.Module):
    """The model's own penalty, and a loss for telling the relation from the ends by ComplEx's formula."""

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__()
        self.relation_loss, self.penalty = settings.relation_loss, settings.penalty
        self.relations = None
        if self.relation_loss and not isinstance(model, ComplEx):
            self.relations = Table(2 * model.relation_count, settings.dimension // 2 * 2)
            self.relations.initialise(nn.init.normal_, std=0.1)

    def forward(self, model: Model, batch: Batch[Tensor]) -> Tensor | None:
        if not (self.relation_loss or self.penalty):
            return None
        heads, tails = model.entities(torch.stack([batch.entities, batch.answers]))
        by_fact = torch.zeros_like(batch.weights)
        if self.relation_loss:
            table = (self.relations or model.relations)()
            size = table.shape[1]
            scores = multiply(conjugate(heads[:, :size]), tails[:, :size]) @ table.T
            by_fact = self.relation_loss * F.cross_entropy(scores, batch.relations, reduction="none")
        if self.penalty:
            relations = model.relations(batch.relations % model.relations.row_count)
            by_fact = by_fact + self.penalty * model.penalty(heads, relations, tails)
        return (batch.weights * by_fact).sum()
