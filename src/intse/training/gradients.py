"""The gradients that micro-batches give, and their sums."""

from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor


@dataclass(frozen=True)
class RowGradient:
    """Of some of a table's rows."""

    places: Tensor  # sorted
    values: Tensor

    def within(self, rows: slice, row_count: int) -> RowGradient:
        if rows == slice(0, row_count):  # a search would make the host wait for a GPU
            return self
        ends = self.places.new_tensor([rows.start, rows.stop])
        first, last = torch.searchsorted(self.places, ends).tolist()
        return RowGradient(self.places[first:last], self.values[first:last])


Gradient = Tensor | RowGradient


def summed(gradients: list[Gradient], weight: Tensor, rows: slice | None = None) -> Tensor:
    """For these rows of the weight, or for all of it."""
    whole = [gradient for gradient in gradients if isinstance(gradient, Tensor)]
    if whole:
        return reduce(Tensor.add_, whole if rows is None else [gradient[rows] for gradient in whole])
    rows = rows or slice(0, len(weight))
    total = torch.zeros_like(weight[rows])
    for some in _within(gradients, rows, len(weight)):
        total.index_add_(0, some.places - rows.start, some.values)
    return total


def summed_by_row(gradients: list[Gradient], weight: Tensor, rows: slice) -> RowGradient:
    """For those of these rows that have a gradient."""
    pieces = _within(gradients, rows, len(weight))
    if len(pieces) == 1:  # a row that is repeated as padding gets the same gradient each time
        places = pieces[0].places
        return RowGradient(places, pieces[0].values.index_select(0, torch.searchsorted(places, places)))
    places = torch.cat([piece.places for piece in pieces]).unique()
    total = weight.new_zeros(len(places), *weight.shape[1:])
    for piece in pieces:
        total.index_add_(0, torch.searchsorted(places, piece.places), piece.values)
    return RowGradient(places, total)


def _within(gradients: list[Gradient], rows: slice, row_count: int) -> list[RowGradient]:
    return [gradient.within(rows, row_count) for gradient in gradients if isinstance(gradient, RowGradient)]
