"""Products of query vectors with every entity, on a CPU: exactly, or faster in 8-bit integers."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from intse.errors import IntseError
from intse.models.parts.products import linear
from intse.models.table import Table
from intse.rules.arrays import blocks

MANY_ENTITIES, _ENTITIES_AT_ONCE = 100_000, 8192
_LEAST_ROUGH_VALUES = 2**20  # of a table; the products of a smaller one take no time anyway
_HAS_INTEGER_PRODUCTS = torch.backends.mkldnn.is_available() and (
    torch.backends.cpu.get_cpu_capability().startswith("AVX")
)
# AVX2 adds two products up in 16 bits, so entities get a bit less than queries: 2 · 255 · 63 fits.
_ENTITY_LEVELS, _QUERY_LEVELS, _QUERY_ZERO = 63, 127, 128
_TINY = 1e-30
_AS_FLOATS: tuple[object, ...] = 1.0, 0, torch.float32, "none", [], ""  # no scale, shift or activation


class Tiles:
    """A large table is multiplied some rows at a time, which stay in cache."""

    def __init__(self, entities: Table) -> None:
        self._vectors, self._biases = entities.vectors(), entities.biases()
        self._count = count = len(self._vectors)
        self._tiles = list(blocks(count, count if count < MANY_ENTITIES else _ENTITIES_AT_ONCE))

    @torch.no_grad()
    def scores(self, queries: Tensor) -> Tensor:
        """(queries, entities)."""
        products = (finite(linear(queries, *self._rows(tile))) for tile in self._tiles)
        return self._joined(len(queries), products)

    def _rows(self, tile: slice) -> tuple[Tensor, Tensor | None]:
        return self._vectors[tile], None if self._biases is None else self._biases.detach()[tile]

    def _joined(self, query_count: int, products: Iterator[Tensor]) -> Tensor:
        if len(self._tiles) == 1:
            return next(products)
        # NumPy's memory comes in large pages. Mapping small ones would take half as long as the product.
        scores = torch.from_numpy(np.empty((query_count, self._count), np.float32))
        for tile, some in zip(self._tiles, products, strict=True):
            scores[:, tile] = some
        return scores


class RoughTiles(Tiles):
    """Its scores are right to about two digits, which is enough to draw up a shortlist."""

    def __init__(self, entities: Table) -> None:
        super().__init__(entities)
        self._quantised = [self._quantise(*self._rows(tile)) for tile in self._tiles]

    @staticmethod
    def are_faster(entities: Table) -> bool:
        vectors = entities.vectors()
        return _HAS_INTEGER_PRODUCTS and vectors.is_cpu and vectors.numel() >= _LEAST_ROUGH_VALUES

    @staticmethod
    def _quantise(vectors: Tensor, biases: Tensor | None) -> tuple[Tensor | None, ...]:
        """As oneDNN takes a layer: whole numbers, each row's scale and zero, and the biases."""
        scales = finite(vectors).abs().amax(1).clamp(min=_TINY) / _ENTITY_LEVELS
        packed = torch.ops.onednn.qlinear_prepack((vectors / scales[:, None]).round().to(torch.int8), None)
        return (
            packed,
            scales,
            torch.zeros(len(scales), dtype=torch.int64),
            None if biases is None else finite(biases),
        )

    @torch.no_grad()
    def scores(self, queries: Tensor) -> Tensor:
        scale = max(float(finite(queries).abs().max()), _TINY) / _QUERY_LEVELS
        levels = (queries / scale + _QUERY_ZERO).round().to(torch.uint8)
        products = (
            torch.ops.onednn.qlinear_pointwise(levels, scale, _QUERY_ZERO, *layer, *_AS_FLOATS)
            for layer in self._quantised
        )
        return self._joined(len(queries), products)


def finite(scores: Tensor) -> Tensor:
    # The sum is finite only if every score is, and costs less than testing each.
    if not scores.sum().isfinite():
        raise IntseError("The model gives scores that are NaN or infinite, so nothing can be ranked.")
    return scores
