"""The one object through which a model reads embeddings, so that it may hold only some of the rows."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from intse.models.texts import TextTable


class Table(nn.Module):
    """One vector for each id, and optionally one bias."""

    def __init__(self, count: int, dimension: int, *, bias: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_normal_(torch.empty(count, dimension)))
        self.bias = nn.Parameter(torch.zeros(count)) if bias else None
        self.sparse_gradient = False
        self.texts: TextTable | None = None  # of a finished run's entities
        self.is_mapped: NDArray[np.bool_] | None = None  # which of its trained rows have side information

    @property
    def device(self) -> torch.device:
        return self.weight.device

    @property
    def row_count(self) -> int:
        """Of the rows held here, which may be only some of the graph's."""
        return len(self.weight)

    @property
    def dimension(self) -> int:
        return self.weight.shape[1]

    def initialise(self, fill: Callable[..., Any], **options: Any) -> None:
        """By a function that works in place, such as `nn.init.normal_`."""
        with torch.no_grad():
            fill(self.weight, **options)

    def vectors(self) -> Tensor:
        """Every row that the table holds, to read and not to train."""
        with torch.no_grad():
            return self().detach()

    def append(self, vectors: Tensor, biases: Tensor, texts: TextTable | None = None) -> None:
        """Add rows for new ids, after the last."""
        bias = None if self.bias is None else torch.cat([self.bias.detach(), biases])
        self.hold(torch.cat([self.weight.detach(), vectors]), bias)
        if self.texts is not None:
            self.texts = self.texts.extended(len(vectors), texts)

    def with_vectors(self, vectors: Tensor) -> Self:
        """A table of the same ids and the very same biases."""
        other = copy.copy(self)
        other._parameters = {**self._parameters, "weight": nn.Parameter(vectors)}
        return other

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

    def copy_rows(self, places: Tensor) -> list[Tensor]:
        """Their vectors and, if there are any, their biases: what `hold` and `Window` take."""
        return [values.detach().index_select(0, places) for values in self.parameters()]


class Window(Table):
    """Some rows of a table, which are still looked up by their sorted `ids`."""

    def __init__(self, ids: Tensor, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__(0, weight.shape[1])
        self.ids = ids
        self.hold(weight, bias)
        self._looked_up: list[tuple[Tensor, Tensor]] = []

    def forward(self, ids: Tensor | None = None) -> Tensor:
        if ids is None or ids is self.ids:
            return self.weight
        # Autograd would give each look-up a gradient as large as the window, so `row_gradients` adds them up.
        places = self.places(ids).flatten()
        rows = self.weight.detach().index_select(0, places).requires_grad_(torch.is_grad_enabled())
        if rows.requires_grad:
            self._looked_up.append((places, rows))
        return rows.view(*ids.shape, -1)

    def row_gradients(self) -> list[Tensor]:
        """Of the vectors and, if there are any, of the biases."""
        gradients = [torch.zeros_like(own) if own.grad is None else own.grad for own in self.parameters()]
        while self._looked_up:
            places, rows = self._looked_up.pop()
            if rows.grad is not None:
                gradients[0].index_add_(0, places, rows.grad)
        return gradients

    def biases(self, ids: Tensor | None = None) -> Tensor | None:
        return super().biases(None if ids is self.ids else ids)

    def places(self, ids: Tensor) -> Tensor:
        return torch.searchsorted(self.ids, ids.contiguous())


class Share(Table):
    """One process's rows, which stand for every candidate. The entities that ask may be any process's."""

    def __init__(self, own: Table, asking: Window) -> None:
        super().__init__(0, own.dimension)
        self.weight, self.bias, self.asking = own.weight, own.bias, asking

    def forward(self, ids: Tensor | None = None) -> Tensor:
        return self.weight if ids is None else self.asking(ids)
