"""The one chunked scorer behind evaluation and prediction."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from intse.errors import IntseError
from intse.graph.graph import Ids
from intse.hardware import working_in
from intse.models import Model

MEMORY_BUDGET = 256 << 20
_MOST_ROWS = 512  # more would fall out of cache


class Scorer:
    """Scores queries in chunks of about `memory_budget` bytes, with a model in eval mode.

    `dtype` is the precision of the network that makes the query vectors. Scores are always float32.
    """

    def __init__(
        self, model: Model, memory_budget: int = MEMORY_BUDGET, dtype: torch.dtype = torch.float32
    ) -> None:
        self.model, self.dtype = model, dtype
        self.device = model.entities.device
        self.memory_budget = memory_budget
        self.columns = slice(0, model.entity_count)  # the entities that this process scores

    def total(self, values: Tensor) -> Tensor:
        """Summed over the processes that share the entities out."""
        return values

    def tensor(self, ids: Ids) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(ids), device=self.device)

    def chunks(
        self, entities: Ids, relations: Ids, candidates: Ids | None = None
    ) -> Iterator[tuple[slice, Tensor]]:
        """Each chunk of the queries with its scores, for candidates as `Model.forward` takes them."""
        width = self.model.entity_count if candidates is None else candidates.shape[-1]
        rows = min(max(1, self.memory_budget // (4 * self.model.working_values(width))), _MOST_ROWS)
        for start in range(0, len(entities), rows):
            chunk = slice(start, start + rows)
            among = candidates[chunk] if candidates is not None and candidates.ndim == 2 else candidates
            with torch.no_grad(), working_in(self.dtype, self.device):
                scores = self.model(
                    self.tensor(entities[chunk]),
                    self.tensor(relations[chunk]),
                    None if among is None else self.tensor(among),
                )
            # The sum is finite only if every score is, and costs less than testing each.
            if not scores.sum().isfinite():
                raise IntseError("The model gives scores that are NaN or infinite, so nothing can be ranked.")
            yield chunk, scores
