"""Models that compare a query with one candidate at a time, with no product to share the work."""

import torch
from torch import Tensor

from intse.models.base import Model

_CACHED_VALUES = 2**20


class FactwiseModel(Model):
    entity_bias = False
    inverse_rows = False

    def compare(self, entities: Tensor, relations: Tensor, backwards: Tensor, candidates: Tensor) -> Tensor:
        """(batch, count) scores.

        `entities` and `relations` are (batch, 1, dimension), and `candidates` (batch or 1, count, dimension).
        `backwards`, (batch, 1, 1), marks the queries whose candidates are heads.
        """
        raise NotImplementedError

    def forward(self, entities: Tensor, relations: Tensor, candidates: Tensor | None = None) -> Tensor:
        rows = self.relations.row_count
        query = self.entities(entities[:, None]), self.relations(relations[:, None] % rows)
        backwards = (relations >= rows)[:, None, None]
        vectors = self.entities(candidates)
        vectors = vectors[None] if vectors.dim() == 2 else vectors
        if self.training or torch.compiler.is_exporting() or not vectors.is_cpu:
            return self.compare(*query, backwards, vectors)
        step = max(1, _CACHED_VALUES // (len(entities) * self.working_values(1)))
        return torch.cat([self.compare(*query, backwards, some) for some in vectors.split(step, 1)], 1)

    def working_values(self, candidate_count: int) -> int:
        return candidate_count * self.entities.dimension
