"""The linear layer over a feature map, with a scale for each channel and example applied on the way."""

from typing import Any

import torch
from torch import Tensor, nn


class Projection(nn.Linear):
    """Its inputs are ordered (height, width, channels)."""

    def project(self, maps: Tensor, scale: Tensor) -> Tensor:
        """(height, width, channels, batch) times (channels, batch), to (batch, outputs)."""
        return _ScaledRows.apply(maps, scale, self.weight).T.contiguous() + self.bias


class _ScaledRows(torch.autograd.Function):
    """Works a row at a time, so that the scaled map is never stored."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, scale: Tensor, weight: Tensor) -> Tensor:
        scale = scale.to(maps.dtype).contiguous()
        slabs = [slab.to(maps.dtype) for slab in weight.chunk(len(maps), 1)]
        output = weight.new_zeros(len(weight), maps.shape[3])
        scaled = torch.empty_like(maps[0])
        for row, slab in zip(maps, slabs, strict=True):
            output += slab @ torch.mul(row, scale, out=scaled).flatten(0, 1)
        ctx.save_for_backward(maps, scale, *slabs)
        return output

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        maps, scale, *slabs = ctx.saved_tensors
        grad = grads[0].to(maps.dtype).contiguous()
        grad_maps = torch.empty_like(maps)
        grad_scale = grads[0].new_zeros(scale.shape)
        grad_weight = grads[0].new_empty(len(grad), maps[..., 0].numel())
        scratch = torch.empty_like(maps[0])
        for row, slab, grad_row, grad_slab in zip(
            maps, slabs, grad_maps, grad_weight.chunk(len(maps), 1), strict=True
        ):
            grad_slab.copy_(grad @ torch.mul(row, scale, out=scratch).flatten(0, 1).T)
            torch.mm(slab.T, grad, out=grad_row.flatten(0, 1))
            grad_scale += torch.mul(grad_row, row, out=scratch).sum(0)
            grad_row.mul_(scale)
        return grad_maps, grad_scale, grad_weight
