"""KMAE, reconstructed from its formula: no code or sizes were available.

score = ReLU(vec(A([κ(ē_s); ē_r] ⋆ ω¹) ‖ A([ē_s; κ(ē_r)] ⋆ ω²)) W) · e_o, where κ is a Gaussian kernel
and A is channel attention followed by spatial attention.
"""

import torch
from torch import Tensor, nn

from intse.models import conve
from intse.models.base import in_working_precision
from intse.models.convolutional import COMMON_SETTINGS, ConvolutionalModel
from intse.models.parts.attention import SpatialGate, SqueezeExcitation
from intse.models.parts.convolution import Convolution
from intse.models.parts.dropout import Dropout
from intse.models.parts.layout import grid_for, two_upright_grids
from intse.models.registry import register
from intse.settings import Architecture


class _Stack(nn.Module):
    def __init__(self, settings: Architecture) -> None:
        super().__init__()
        self.grid = grid_for(settings.dimension, settings.kernel, "none", two_upright_grids)
        self.norm, self.dropout = nn.BatchNorm2d(1), Dropout(settings.input_dropout)
        self.convolution = Convolution(self.grid, 1, settings.filters, settings.kernel, "none")
        self.gate = SqueezeExcitation(settings.filters, settings.reduction, 0)
        self.spatial_gate = SpatialGate(self.convolution.height, self.convolution.width, "zero")

    def forward(self, top: Tensor, bottom: Tensor) -> tuple[Tensor, Tensor]:
        cells = self.norm(torch.cat([top, bottom], 1).T.contiguous()[None, None])
        maps, means = self.convolution(self.dropout(in_working_precision(cells)).view(1, *self.grid, -1))
        gate = self.gate(means.T)
        return self.spatial_gate(maps, gate.T), gate


@register("kmae")
class KMAE(ConvolutionalModel):
    published = conve.ConvE.published
    recipe = {"dimension": 100, "filters": 4, "kernel": 3, "last_relu": True}
    reads = (*COMMON_SETTINGS, "reduction")
    reconstructed = True

    def __init__(self, entity_count: int, relation_count: int, settings: Architecture) -> None:
        super().__init__(entity_count, relation_count, settings)
        self.entity_norm, self.relation_norm = (nn.BatchNorm1d(settings.dimension) for _ in range(2))
        self.first, self.second = _Stack(settings), _Stack(settings)
        self.add_head(2 * self.first.convolution.map_size, settings)

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        maps, gates = zip(
            self.first(_gaussian(self.entity_norm(entities)), relations),
            self.second(entities, _gaussian(self.relation_norm(relations))),
            strict=True,
        )
        return self.head(self.project(torch.cat(maps, 2), torch.cat(gates, 1)))


def _gaussian(values: Tensor) -> Tensor:
    return torch.exp(-(values**2) / 2)
