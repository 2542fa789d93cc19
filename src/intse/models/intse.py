"""IntSE, and InteractE (Vashishth et al. 2020), which is IntSE without the attention.

score = ReLU(vec(attention(ReLU(checkered(e_s, e_r) ⊛ ω))) W) · e_o, where ⊛ is circular convolution.
"""

import torch
from torch import Tensor, nn

from intse.errors import IntseError
from intse.models.base import Model, in_working_precision
from intse.models.parts.attention import channel_gate
from intse.models.parts.convolution import Convolution
from intse.models.parts.dropout import Dropout
from intse.models.parts.layout import LAYOUTS, grid_for
from intse.models.parts.projection import Projection
from intse.models.registry import register
from intse.settings import Architecture

_WN18RR = {
    "regime": "1-n",
    "learning_rate": 0.001,
    "batch_size": 256,
    "kernel": 11,
    "reduction": 8,
    "channel_dropout": 0.2,
    "hidden_dropout": 0.3,
}


@register("intse")
class IntSE(Model):
    published = {"fb": {"epochs": 500}, "wn": {"epochs": 500, **_WN18RR}}
    places: Tensor

    def __init__(self, entity_count: int, relation_count: int, settings: Architecture) -> None:
        super().__init__(entity_count, relation_count, settings)
        boards, dimension = settings.permutations, settings.dimension
        if settings.reshaping == "stacked" and boards > 1:
            raise IntseError("Stacked reshaping shuffles nothing, so it needs permutations=1.")
        grid = grid_for(dimension, settings.kernel)
        channels = boards * settings.filters
        self.register_buffer("places", LAYOUTS[settings.reshaping](*grid, boards))
        self.input_norm = nn.BatchNorm2d(boards)
        self.input_dropout = Dropout(settings.input_dropout)
        self.convolution = Convolution(grid, boards, settings.filters, settings.kernel, settings.padding)
        self.gate = channel_gate(channels, settings)
        self.channel_dropout = Dropout(settings.channel_dropout)
        self.projection = Projection(2 * dimension * channels, dimension)
        self.hidden_dropout = Dropout(settings.hidden_dropout)
        self.hidden_norm = nn.BatchNorm1d(dimension)
        self.activation = nn.ReLU() if settings.last_relu else nn.Identity()

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        # The batch is the last axis from here to the projection: every step then works on long runs.
        cells = torch.cat([entities, relations], 1).T.contiguous().index_select(0, self.places.flatten())
        boards = self.input_norm(cells.view(1, len(self.places), -1, len(entities)))
        boards = self.input_dropout(in_working_precision(boards)).view(*self.places.shape, -1)
        maps, means = self.convolution(boards)
        hidden = self.projection.project(maps, self.channel_dropout(self.gate(means.T)).T)
        return self.activation(self.hidden_norm(self.hidden_dropout(hidden)))

    def working_values(self, candidate_count: int) -> int:
        return candidate_count + self.projection.in_features


@register("interacte")
class InteractE(IntSE):
    published = {**IntSE.published, "wn": {**IntSE.published["wn"], "permutations": 4}}
    defining = {"attention": "none"}
