"""Batch norm over few channels."""

from typing import Any

import torch
from torch import Tensor, nn


class BoardNorm(nn.BatchNorm2d):
    """Of (boards, cells, batch). A GPU's own kernel shares work out by channel, and here there may be one."""

    running_mean: Tensor
    running_var: Tensor

    def forward(self, boards: Tensor) -> Tensor:
        mean, variance = self.running_mean, self.running_var
        if self.training:
            mean = boards.mean((1, 2))
            variance = (boards.square().mean((1, 2)) - mean**2).clamp(min=0)
            track(self, mean, variance, boards[0].numel())
        gain, shift = gain_and_shift(self, mean, variance)
        return torch.addcmul(shift[:, None, None], boards, gain[:, None, None])


def gain_and_shift(norm: nn.BatchNorm2d, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """What the norm multiplies each channel by, and then adds."""
    gain = norm.weight * torch.rsqrt(variance + norm.eps)
    return gain, norm.bias - mean * gain


@torch.no_grad()
def track(norm: Any, mean: Tensor, variance: Tensor, samples: int) -> None:
    """Move the norm's running statistics towards a batch's."""
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(variance * samples / (samples - 1), norm.momentum)
    norm.num_batches_tracked += 1
