"""What a step minimises: the loss on the facts, and terms that look at their embeddings."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from intse.hardware import working_in
from intse.models.base import Model
from intse.models.bilinear import ComplEx
from intse.models.parts.complex import multiply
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
        with working_in(self.dtype, batch.entities.device):
            scores = model(batch.entities, batch.relations, batch.candidates)
            extra = self.regularisers(model, batch)
        loss, gradient = self._gradient(scores.detach(), batch, model.entity_count)
        if extra is None:
            scores.backward(gradient)
        else:
            torch.autograd.backward([scores, extra], [gradient, torch.ones_like(extra)])
        return loss

    def _gradient(self, scores: Tensor, batch: Batch[Tensor], entity_count: int) -> tuple[Tensor, Tensor]:
        """The scores' loss against the facts, and the gradient that they are to follow."""
        return LOSSES[self.settings.loss](scores, batch, self.settings, entity_count)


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
        heads, tails = model.entities(batch.entities), model.entities(batch.answers)
        by_fact = torch.zeros_like(batch.weights)
        if self.relation_loss:
            table = (self.relations or model.relations)()
            # Slicing costs a pass backwards, so only an odd dimension is cut to an even one.
            ends = (end[:, :-1] if end.shape[1] % 2 else end for end in (heads, tails))
            scores = model.candidate_product(multiply(*ends, conjugate_left=True), table)
            by_fact = self.relation_loss * F.cross_entropy(scores, batch.relations, reduction="none")
        if self.penalty:
            relations = model.relations(batch.relations % model.relations.row_count)
            if batch.penalty_scales is not None:
                heads, tails = heads * batch.penalty_scales[:, :1], tails * batch.penalty_scales[:, 1:]
            by_fact = by_fact + self.penalty * model.penalty(heads, relations, tails)
        return (batch.weights * by_fact).sum()
