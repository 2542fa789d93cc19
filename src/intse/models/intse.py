"""IntSE, and InteractE (Vashishth et al. 2020), which is IntSE without the attention.

score = ReLU(vec(attention(ReLU(checkered(e_s, e_r) ⊛ ω))) W) · e_o, where ⊛ is circular convolution.
"""

from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from intse.errors import IntseError
from intse.models.base import in_working_precision
from intse.models.convolutional import COMMON_SETTINGS, ConvolutionalModel
from intse.models.parts.attention import SpatialGate, channel_gate
from intse.models.parts.convolution import Convolution
from intse.models.parts.dropout import Dropout
from intse.models.parts.layout import LAYOUTS, grid_for, shared_grid
from intse.models.parts.norm import BoardNorm
from intse.models.registry import register
from intse.settings import Architecture

_OF_INTERACTE = (*COMMON_SETTINGS, "reshaping", "grid_height", "padding", "permutations", "attention")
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
class IntSE(ConvolutionalModel):
    published = {"fb": {"epochs": 500}, "wn": {"epochs": 500, **_WN18RR}}
    reads: ClassVar[tuple[str, ...]] = (*_OF_INTERACTE, "reduction", "gate_dropout")
    grid_shape = staticmethod(shared_grid)
    places: Tensor

    def __init__(self, entity_count: int, relation_count: int, settings: Architecture) -> None:
        super().__init__(entity_count, relation_count, settings)
        boards, dimension = settings.permutations, settings.dimension
        if settings.reshaping == "stacked" and boards > 1:
            raise IntseError("Stacked reshaping shuffles nothing, so it needs permutations=1.")
        if settings.attention == "sknet" and settings.padding == "none":
            raise IntseError("SKNet's two branches need maps of one size, so padding cannot be none.")
        grid = grid_for(dimension, settings.kernel, settings.padding, self.grid_shape, settings.grid_height)
        self.register_buffer("places", LAYOUTS[settings.reshaping](*grid, boards))
        self.input_norm = BoardNorm(boards)
        self.input_dropout = Dropout(settings.input_dropout)
        with_kernel = partial(Convolution, grid, boards, settings.filters, padding=settings.padding)
        self.convolution = with_kernel(settings.kernel)
        self.second_branch = (
            with_kernel(max(1, settings.kernel - 4)) if settings.attention == "sknet" else None
        )
        self.gate = channel_gate(boards * settings.filters, settings)
        self.spatial_gate = None
        if settings.attention == "spatial":
            self.spatial_gate = SpatialGate(self.convolution.height, self.convolution.width, settings.padding)
        self.add_head(self.convolution.map_size, settings)

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        # The batch is the last axis from here to the projection: every step then works on long runs.
        cells = torch.cat([entities, relations], 1).T.contiguous().index_select(0, self.places.flatten())
        boards = self.input_norm(cells.view(len(self.places), -1, cells.shape[1]))
        boards = self.input_dropout(in_working_precision(boards)).view(*self.places.shape, -1)
        return self.head(self.project(*self._attended(boards)))

    def _attended(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """The feature maps, and a (batch, channels) scale that is still to be applied to them."""
        maps, means = self.convolution(boards)
        if self.second_branch is not None:
            other_maps, other_means = self.second_branch(boards)
            share = self.gate((means + other_means).T)
            return torch.addcmul(other_maps, maps - other_maps, share.T.contiguous()), torch.ones_like(share)
        gate = self.gate(means.T)
        return maps if self.spatial_gate is None else self.spatial_gate(maps, gate.T), gate


@register("interacte")
class InteractE(IntSE):
    published = {**IntSE.published, "wn": {**IntSE.published["wn"], "permutations": 4}}
    reads = _OF_INTERACTE
    defining = {"attention": "none"}
