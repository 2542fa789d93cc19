"""Terms added to the loss that look at a fact's embeddings rather than its score."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from intse.models.base import Model, Table
from intse.settings import Settings
from intse.training.batches import Batch


class Regularisers(nn.Module):
    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__()
        self.relation_loss, self.cubic_penalty = settings.relation_loss, settings.cubic_penalty
        if self.relation_loss:  # only training uses this table, so a run does not keep it
            self.relations = Table(2 * model.relation_count, settings.dimension // 2 * 2)
            nn.init.normal_(self.relations.weight, std=0.1)

    def forward(self, model: Model, batch: Batch[Tensor]) -> Tensor | None:
        if not (self.relation_loss or self.cubic_penalty):
            return None
        ends = model.entities(torch.stack([batch.entities, batch.answers]))
        by_fact = torch.zeros_like(batch.weights)
        if self.relation_loss:
            scores = _conjugate_product(*ends) @ self.relations().T
            by_fact = self.relation_loss * F.cross_entropy(scores, batch.relations, reduction="none")
        if self.cubic_penalty:
            by_fact = by_fact + self.cubic_penalty * ends.abs().pow(3).sum((0, 2))
        return (batch.weights * by_fact).sum()


def _conjugate_product(heads: Tensor, tails: Tensor) -> Tensor:
    """conj(head) · tail, reading each vector's two halves as real and imaginary parts."""
    half = heads.shape[1] // 2
    (a, b), (c, d) = heads.split(half, 1)[:2], tails.split(half, 1)[:2]
    return torch.cat([a * c + b * d, a * d - b * c], 1)
