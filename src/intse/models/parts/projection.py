"""The linear layer over a feature map, with a scale for each channel and example applied on the way."""

from typing import Any

import torch
from torch import Tensor, nn

from intse.models.parts.products import product

_CACHED_BYTES = 2**21


class Projection(nn.Linear):
    """Its inputs are ordered (height, width, channels)."""

    def project(self, maps: Tensor, scale: Tensor) -> Tensor:
        """(height, width, channels, batch) times (channels, batch), to (batch, outputs)."""
        return _ScaledTiles.apply(maps.flatten(0, 1), scale, self.weight).T.contiguous() + self.bias


class _ScaledTiles(torch.autograd.Function):
    """Works on as many cells at a time as stay in a CPU's cache, so that the scaled map is never stored."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, scale: Tensor, weight: Tensor) -> Tensor:
        cells, channels, batch = maps.shape
        is_tiled = maps.is_cpu and not torch.compiler.is_exporting()
        ctx.step = step = (
            max(1, _CACHED_BYTES // (channels * batch * maps.element_size())) if is_tiled else cells
        )
        scale = scale.to(maps.dtype).contiguous()
        slabs = [slab.to(maps.dtype) for slab in weight.split(step * channels, 1)]
        output = weight.new_zeros(len(weight), batch)
        for tile, slab in zip(maps.split(step), slabs, strict=True):
            output += product(slab, (tile * scale).flatten(0, 1))
        ctx.save_for_backward(maps, scale, *slabs)
        return output

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        maps, scale, *slabs = ctx.saved_tensors
        grad = grads[0].to(maps.dtype).contiguous()
        grad_maps = torch.empty_like(maps, memory_format=torch.contiguous_format)
        grad_scale = grads[0].new_zeros(scale.shape)
        grad_weight = grads[0].new_empty(len(grad), maps[..., 0].numel())
        tiles = maps.split(ctx.step), grad_maps.split(ctx.step)
        grad_slabs = grad_weight.split(ctx.step * len(scale), 1)
        for tile, grad_tile, slab, grad_slab in zip(*tiles, slabs, grad_slabs, strict=True):
            scratch = tile * scale
            grad_slab.copy_(product(grad, scratch.flatten(0, 1).T))
            product(slab.T, grad, out=grad_tile.flatten(0, 1))
            grad_scale += torch.mul(grad_tile, tile, out=scratch).sum(0)
            grad_tile.mul_(scale)
        return grad_maps, grad_scale, grad_weight
