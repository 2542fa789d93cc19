"""JointE, reconstructed from its formula: no code or sizes were available.

score = ReLU([e_s; e_r] ⋆ ω¹ ⋆ ω² + vec([ē_s ⋆ ω_r; ē_r ⋆ ω_s]) W) · e_o, where ē is a 2D reshaping and
ω_r and ω_s are filters made from the relation and the entity.
"""

import torch
from torch import Tensor, nn

from intse.models import conve
from intse.models.convolutional import COMMON_SETTINGS, ConvolutionalModel
from intse.models.parts.dropout import Dropout
from intse.models.parts.layout import grid_for, two_upright_grids
from intse.models.registry import register
from intse.settings import Architecture


@register("jointe")
class JointE(ConvolutionalModel):
    published = {
        name: {**settings, "learning_rate": 0.001, "epochs": 500}
        for name, settings in conve.ConvE.published.items()
    }
    recipe = {"filters": 8, "kernel": 3}
    reads = COMMON_SETTINGS
    reconstructed = True

    def __init__(self, entity_count: int, relation_count: int, settings: Architecture) -> None:
        super().__init__(entity_count, relation_count, settings)
        dimension, kernel, channels = settings.dimension, settings.kernel, 2 * settings.filters
        self.kernel, self.width = kernel, grid_for(dimension, kernel, "none", two_upright_grids)[1]
        self.entity_norm, self.relation_norm = nn.BatchNorm1d(dimension), nn.BatchNorm1d(dimension)
        self.input_dropout = Dropout(settings.input_dropout)
        self.line_path = nn.Sequential(
            nn.Conv1d(2, channels, 3, padding=1),
            nn.BatchNorm1d(channels),
            nn.ReLU(),
            nn.Conv1d(channels, 1, 3, padding=1),
        )
        self.entity_filters = nn.Linear(dimension, settings.filters * kernel**2)
        self.relation_filters = nn.Linear(dimension, settings.filters * kernel**2)
        self.map_norm = nn.BatchNorm1d(channels)
        cells = (dimension // self.width - kernel + 1) * (self.width - kernel + 1)
        self.add_head(channels * cells, settings)

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        entities = self.input_dropout(self.entity_norm(entities))
        relations = self.input_dropout(self.relation_norm(relations))
        pairs = ((entities, self.relation_filters(relations)), (relations, self.entity_filters(entities)))
        maps = self.map_norm(torch.cat([self._convolve(*pair) for pair in pairs], 1)).relu()
        maps = maps * self.channel_dropout(torch.ones_like(maps[..., :1]))
        return self.head(
            self.projection(maps.flatten(1)) + self.line_path(torch.stack([entities, relations], 1))[:, 0]
        )

    def _convolve(self, embeddings: Tensor, filters: Tensor) -> Tensor:
        """Each example by its own filters, to (batch, filters, cells)."""
        patches = (
            embeddings.unflatten(1, (-1, self.width)).unfold(1, self.kernel, 1).unfold(2, self.kernel, 1)
        )
        return filters.unflatten(1, (-1, self.kernel**2)) @ patches.flatten(3).flatten(1, 2).mT
