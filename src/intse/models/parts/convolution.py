"""Convolution, batch norm and ReLU as one matrix product a row.

A filter's output is linear in its input, so the batch norm's statistics follow from the input's first two
moments. They are folded into the filters, in training too, and the large map is never normalised.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from intse.models.parts.norm import gain_and_shift, track
from intse.models.parts.products import product


def padding_matrix(size: int, kernel: int, padding: str) -> Tensor:
    """(padded size, size): multiplying by it pads a line."""
    margin = 0 if padding == "none" else kernel // 2
    sources = torch.arange(-margin, size + margin)
    return ((sources % size if padding == "circular" else sources)[:, None] == torch.arange(size)).float()


def taps_of(padding: Tensor, kernel: int) -> Tensor:
    """(tap, position, source): which cell of a line each tap of a filter reads at each position."""
    return padding.unfold(0, kernel, 1).permute(2, 0, 1)


def _tap_pairs(taps: Tensor) -> Tensor:
    """(tap², source²): the share of positions at which two taps read two cells."""
    return torch.einsum("apx,bpy->abxy", taps, taps).flatten(2).flatten(0, 1) / taps.shape[1]


def _block_width(width: int, filters: int) -> int:
    """Columns computed by one product. Fewer waste less work on zeros, but the matrix must not get thin."""
    least_rows = 384 if width <= 32 else 32  # a long row's zeros cost more than a thin matrix does
    return next((b for b in range(2, width) if width % b == 0 and b * filters >= least_rows), width)


def _sources(rows: Tensor, columns: Tensor) -> Tensor:
    """For each cell of the padded grid, the cell that it copies. One past the last stands for zero."""
    cell_count = rows.shape[1] * columns.shape[1]
    sources = rows.argmax(1)[:, None] * columns.shape[1] + columns.argmax(1)
    return sources.where(rows.any(1)[:, None] & columns.any(1), cell_count)


class Convolution(nn.Module):
    """The same filters over each board, to (height, width, boards · filters, batch) and its channel means."""

    sources: Tensor
    band: Tensor
    row_taps: Tensor
    column_taps: Tensor
    row_pairs: Tensor
    column_pairs: Tensor

    def __init__(self, grid: tuple[int, int], boards: int, filters: int, kernel: int, padding: str) -> None:
        super().__init__()
        self.filters = nn.Parameter(nn.init.xavier_normal_(torch.empty(filters, 1, kernel, kernel)))
        self.norm = nn.BatchNorm2d(boards * filters)

        rows, columns = (padding_matrix(size, kernel, padding) for size in grid)
        row_taps, column_taps = taps_of(rows, kernel), taps_of(columns, kernel)
        self.height, self.width = row_taps.shape[1], column_taps.shape[1]
        self.map_size = self.height * self.width * boards * filters
        block = _block_width(self.width, filters)
        self.grid, self.padding = grid, padding
        if block == self.width:  # then the band pads the columns itself
            sources, band = _sources(rows, torch.eye(grid[1]))[None], column_taps
        else:
            span = block + kernel - 1
            sources = _sources(rows, columns).unfold(1, span, block).transpose(0, 1)
            band = taps_of(torch.eye(span), kernel)
        constants = {
            "sources": sources,  # (block, padded row, column that the block reads)
            "band": band,  # (tap, column of a block, column that the block reads)
            "row_taps": row_taps.mean(1),
            "column_taps": column_taps.mean(1),
            "row_pairs": _tap_pairs(row_taps),
            "column_pairs": _tap_pairs(column_taps),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant.contiguous(), persistent=False)

    def forward(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """`boards` is (board, height, width, batch), in the precision to work in."""
        count = boards.shape[0]
        gain, shifts = gain_and_shift(self.norm, *self._statistics(boards))
        shifts = shifts.view(count, -1)
        filters = gain.view(count, -1, 1, 1) * self.filters[:, 0]

        parts = []
        for board, board_filters, shift in zip(boards, filters, shifts, strict=True):
            patches = F.embedding(self.sources, F.pad(board.flatten(0, 1), (0, 0, 0, 1)))
            banded = torch.einsum("cab,bjx->jcax", board_filters, self.band).flatten(2).flatten(0, 1)
            parts.append(_Rows.apply(patches, banded.to(patches.dtype), shift, self.height))
        if count == 1:
            return parts[0]
        maps, means = zip(*parts, strict=True)
        return torch.cat(maps, 2), torch.cat(means)

    def _statistics(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """Each channel's mean and variance before the norm: this batch's, or the running ones."""
        norm: Any = self.norm
        if not self.training:
            return norm.running_mean, norm.running_var
        count, height, width, batch = boards.shape
        kernel = self.filters.shape[-1]
        cells = boards.flatten(1, 2)
        products = (cells @ cells.mT).to(self.filters.dtype) / batch
        with torch.autocast(boards.device.type, enabled=False):
            filters = self.filters.flatten(1)
            patch_mean = self.row_taps @ boards.mean(3, dtype=filters.dtype) @ self.column_taps.T
            by_axis = products.view(count, height, width, height, width).transpose(2, 3)
            moments = self.row_pairs @ by_axis.reshape(count, height**2, width**2) @ self.column_pairs.T
            moments = moments.view(count, *[kernel] * 4).transpose(2, 3).reshape(count, kernel**2, -1)
            mean = (patch_mean.flatten(1) @ filters.T).flatten()
            variance = (((filters @ moments) * filters).sum(2).flatten() - mean**2).clamp(min=0)
        track(norm, mean, variance, batch * self.height * self.width)
        return mean, variance


class _Rows(torch.autograd.Function):
    """ReLU(banded filters · patches + shift) and its channel means, a row at a time to stay in cache."""

    @staticmethod
    def forward(
        ctx: Any, patches: Tensor, banded: Tensor, shift: Tensor, height: int
    ) -> tuple[Tensor, Tensor]:
        blocks, padded_height, _, batch = patches.shape
        kernel, channels = padded_height - height + 1, len(shift)
        stack = banded.expand(blocks, -1, -1).contiguous()
        maps = patches.new_empty(height, blocks * len(banded) // channels, channels, batch)
        means = shift.new_zeros(channels, batch)
        shifts = shift.to(maps.dtype)[:, None].repeat(1, batch)
        for top, row in enumerate(maps):
            product(stack, patches[:, top : top + kernel].flatten(1, 2), out=row.view(blocks, -1, batch))
            means += row.add_(shifts).relu_().sum(0)
        ctx.save_for_backward(patches, stack, maps)
        return maps, means / (height * maps.shape[1])

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        patches, stack, maps = ctx.saved_tensors
        grad_maps, grad_means = grads
        height, width, _, batch = maps.shape
        blocks, kernel = len(patches), patches.shape[1] - height + 1
        spread = (grad_means / (height * width)).to(maps.dtype)
        transposed = stack.mT.contiguous()
        grad_patches = torch.zeros_like(patches)
        grad_stack = grad_means.new_zeros(stack.shape)
        grad_shift = torch.zeros_like(grad_means)
        grad = torch.empty_like(maps[0])
        blocked = grad.view(blocks, -1, batch)
        for top in range(height):
            torch.add(grad_maps[top], spread, out=grad)
            torch.ops.aten.threshold_backward(grad, maps[top], 0, grad_input=grad)
            grad_shift += grad.sum(0)
            grad_stack += product(blocked, patches[:, top : top + kernel].flatten(1, 2).contiguous().mT)
            grad_patches[:, top : top + kernel].flatten(1, 2).add_(product(transposed, blocked))
        return grad_patches, grad_stack.sum(0), grad_shift.sum(1), None
