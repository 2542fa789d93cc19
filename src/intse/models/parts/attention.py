"""Channel attention: from each channel's mean, (batch, channels), to its gate."""

import torch
from torch import Tensor, nn

from intse.models.parts.dropout import Dropout
from intse.settings import Architecture


class SqueezeExcitation(nn.Module):
    """SENet. With dropout it is LPSENet, whose 1×1 convolutions on a 1×1 map are these linear layers."""

    def __init__(self, channels: int, reduction: int, dropout: float) -> None:
        super().__init__()
        hidden = max(1, channels // reduction)
        self.reduce = nn.Linear(channels, hidden)
        self.dropout = Dropout(dropout)
        self.expand = nn.Linear(hidden, channels)

    def forward(self, means: Tensor) -> Tensor:
        return self.expand(self.dropout(self.reduce(means).relu())).sigmoid()


class Open(nn.Module):
    def forward(self, means: Tensor) -> Tensor:
        return torch.ones_like(means)


def channel_gate(channels: int, settings: Architecture) -> nn.Module:
    match settings.attention:
        case "lpsenet":
            return SqueezeExcitation(channels, settings.reduction, settings.gate_dropout)
        case "senet":
            return SqueezeExcitation(channels, settings.reduction, 0)
        case "none":
            return Open()
