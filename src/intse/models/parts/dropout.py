"""Dropout that draws 16 random bits a value; PyTorch's own is several times slower on a CPU."""

import torch
from torch import Tensor, nn

from intse.models.randomness import own_generator

_LEVELS = 2**16


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropped_levels = min(round(rate * _LEVELS), _LEVELS - 1)

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.dropped_levels:
            return values
        words = torch.empty((values.numel() + 3) // 4, dtype=torch.int64, device=values.device)
        draws = (
            words.random_(-(2**63), None, generator=own_generator.get())
            .view(torch.int16)[: values.numel()]
            .view(values.shape)
        )
        # A comparison would do, but boolean kernels are not vectorised.
        kept = draws.float().sub_(self.dropped_levels - _LEVELS // 2 - 1).clamp_(0, 1)
        return values * kept.mul_(_LEVELS / (_LEVELS - self.dropped_levels)).to(values.dtype)
