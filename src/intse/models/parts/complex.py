"""Complex vectors, stored as their real parts followed by their imaginary parts.

Gradients are written out, because autograd would make three times as many passes over the vectors.
"""

from typing import Any

import torch
from torch import Tensor

from intse.errors import IntseError


def half_of(dimension: int) -> int:
    if dimension % 2:
        raise IntseError(
            f"Complex embeddings need an even dimension: try {dimension - 1} or {dimension + 1}."
        )
    return dimension // 2


def multiply(left: Tensor, right: Tensor, *, conjugate_left: bool = False) -> Tensor:
    return _Product.apply(*torch.broadcast_tensors(left, right), conjugate_left)


def cubed_moduli(vectors: Tensor) -> Tensor:
    return _CubedModuli.apply(vectors.unflatten(-1, (2, -1)))


def _product(left: Tensor, right: Tensor, conjugate_left: bool) -> Tensor:
    (a, b), (c, d) = left.chunk(2, -1), right.chunk(2, -1)
    product = (a.unsqueeze(-2) * right.unflatten(-1, (2, -1))).flatten(-2)
    half = a.shape[-1]
    # Negated beforehand, since ONNX has no form of `addcmul` with a factor.
    product[..., :half].addcmul_(b if conjugate_left else -b, d)
    product[..., half:].addcmul_(-b if conjugate_left else b, c)
    return product


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, conjugate_left: bool) -> Tensor:
        ctx.save_for_backward(left, right)
        ctx.conjugate_left = conjugate_left
        return _product(left, right, conjugate_left)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, None]:
        (left, right), (grad,) = ctx.saved_tensors, grads
        if ctx.conjugate_left:
            return _product(grad, right, True), _product(left, grad, False), None
        return _product(right, grad, True), _product(left, grad, True), None


class _CubedModuli(torch.autograd.Function):
    """Of (..., 2, half) vectors, summed over each."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor) -> Tensor:
        real, imaginary = vectors.unbind(-2)
        squares = (real * real).addcmul_(imaginary, imaginary)
        moduli = squares.sqrt()
        ctx.save_for_backward(vectors, moduli)
        return squares.mul_(moduli).sum(-1)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        vectors, moduli = ctx.saved_tensors
        return vectors * (moduli * (3 * grads[0][..., None])).unsqueeze(-2)
