"""Training rows that are an entity's own part plus a map of its side information.

Only while it trains does a model's table hold the own parts alone. Saved weights have whole rows.
"""

import numpy as np
import torch
from torch import Tensor, nn

from intse.models.randomness import own_generator
from intse.models.side_map import SideMap
from intse.models.table import Table
from intse.settings import Settings
from intse.training.data import TrainingData


class SideParts(nn.Module):
    inputs: Tensor
    own_chances: Tensor

    def __init__(self, data: TrainingData, settings: Settings, dtype: torch.dtype) -> None:
        super().__init__()
        assert data.side_inputs is not None
        self.dtype = dtype
        self.side_map = SideMap(data.side_inputs.shape[1], settings.side_units, settings.dimension)
        # Own parts are often left out, or they would learn the facts by heart before the map learnt anything.
        # An entity in no fact has none: it would only ever be a wrong answer.
        has_facts = np.bincount(data.train[:, ::2].ravel(), minlength=data.sizes[0]) > 0
        chances = np.where(data.side_inputs.any(1), has_facts * (1 - settings.own_dropout), 1)
        self.register_buffer("inputs", torch.from_numpy(data.side_inputs), persistent=False)
        self.register_buffer("own_chances", torch.from_numpy(chances).float()[:, None], persistent=False)

    def forward(self, ids: Tensor, own: Tensor) -> Tensor:
        """The rows of these entities for one step, given their own parts."""
        draws = torch.rand(len(ids), 1, device=ids.device, generator=own_generator.get())
        is_kept = draws < self.own_chances[ids]
        return own * is_kept + self.side_map(self.inputs.index_select(0, ids).to(self.dtype))

    @torch.no_grad()
    def whole(self, own: Table, entities: slice) -> Table:
        """From a table of the own parts of these entities."""
        rows = self.side_map.map_all(self.inputs[entities])
        return own.with_vectors(rows.addcmul_(own.vectors(), self.own_chances[entities].sign()))

    @torch.no_grad()
    def take_out_of(self, table: Table, entities: slice) -> None:
        """Turn a table of these entities' whole rows into one of their own parts."""
        table.initialise(lambda rows: rows.sub_(self.side_map.map_all(self.inputs[entities])))
