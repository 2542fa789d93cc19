"""The ending that ConvE and its descendants share: linear layer, dropout, batch norm, ReLU."""

from torch import Tensor, nn

from intse.models.base import Model
from intse.models.parts.dropout import Dropout
from intse.models.parts.projection import Projection
from intse.settings import Architecture

# What every such model of ours reads.
COMMON_SETTINGS = (
    *("filters", "kernel", "last_relu"),
    *("input_dropout", "channel_dropout", "hidden_dropout", "candidate_dropout"),
)


class ConvolutionalModel(Model):
    def add_head(self, map_size: int, settings: Architecture) -> None:
        self.channel_dropout = Dropout(settings.channel_dropout)
        self.projection = Projection(map_size, settings.dimension)
        self.hidden_dropout = Dropout(settings.hidden_dropout)
        self.hidden_norm = nn.BatchNorm1d(settings.dimension)
        self.activation = nn.ReLU() if settings.last_relu else nn.Identity()

    def project(self, maps: Tensor, gate: Tensor) -> Tensor:
        """The (batch, channels) gate and the channel dropout are one scale inside the linear layer."""
        return self.projection.project(maps, self.channel_dropout(gate).T)

    def head(self, projected: Tensor) -> Tensor:
        return self.activation(self.hidden_norm(self.hidden_dropout(projected)))

    def working_values(self, candidate_count: int) -> int:
        return candidate_count + self.projection.in_features
