"""Complex vectors, stored as their real parts followed by their imaginary parts."""

import torch
from torch import Tensor

from intse.errors import IntseError


def half_of(dimension: int) -> int:
    if dimension % 2:
        raise IntseError(
            f"Complex embeddings need an even dimension: try {dimension - 1} or {dimension + 1}."
        )
    return dimension // 2


def multiply(left: Tensor, right: Tensor) -> Tensor:
    (a, b), (c, d) = left.chunk(2, -1), right.chunk(2, -1)
    return torch.cat([a * c - b * d, a * d + b * c], -1)


def conjugate(vectors: Tensor) -> Tensor:
    real, imaginary = vectors.chunk(2, -1)
    return torch.cat([real, -imaginary], -1)


def cubed_moduli(vectors: Tensor) -> Tensor:
    real, imaginary = vectors.chunk(2, -1)
    return (real * real + imaginary * imaginary).pow(1.5).sum(-1)
