"""The one object through which a model reads embeddings, so that it may hold only some of the rows."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Table(nn.Module):
    """One vector for each id, and optionally one bias."""

    def __init__(self, count: int, dimension: int, *, bias: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_normal_(torch.empty(count, dimension)))
        self.bias = nn.Parameter(torch.zeros(count)) if bias else None
        self.sparse_gradient = False

    @property
    def device(self) -> torch.device:
        return self.weight.device

    def vectors(self) -> Tensor:
        """Every row that the table holds, to read and not to train."""
        with torch.no_grad():
            return self().detach()

    def append(self, vectors: Tensor, biases: Tensor) -> None:
        """Add rows for new ids, after the last."""
        bias = None if self.bias is None else torch.cat([self.bias.detach(), biases])
        self.hold(torch.cat([self.weight.detach(), vectors]), bias)

    def forward(self, ids: Tensor | None = None) -> Tensor:
        """The vectors of these ids, or all that the table holds."""
        if ids is None:
            return self.weight
        return F.embedding(self.places(ids), self.weight, sparse=self.sparse_gradient)

    def biases(self, ids: Tensor | None = None) -> Tensor | None:
        if self.bias is None or ids is None:
            return self.bias
        return self.bias.index_select(0, self.places(ids).flatten()).view(ids.shape)

    def places(self, ids: Tensor) -> Tensor:
        """The row that holds each id."""
        return ids

    def hold(self, weight: Tensor, bias: Tensor | None = None) -> None:
        """Take these rows, of any number, without copying them."""
        self.weight = nn.Parameter(weight)
        self.bias = None if bias is None else nn.Parameter(bias)


class Window(Table):
    """Some rows of a table, which are still looked up by their sorted `ids`."""

    def __init__(self, ids: Tensor, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__(0, weight.shape[1])
        self.ids = ids
        self.hold(weight, bias)

    def places(self, ids: Tensor) -> Tensor:
        return torch.searchsorted(self.ids, ids.contiguous())
