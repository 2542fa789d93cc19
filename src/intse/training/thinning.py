"""A product of queries and candidates whose backward pass follows only a sample of the gradient.

A softmax gives nearly all of its gradient to a few candidates. Drawing entries in proportion to their size
leaves the gradient right on average, and spares two of a step's three large products.
"""

from typing import Any

import torch
from torch import Tensor

from intse.models.parts.products import linear
from intse.models.randomness import own_generator
from intse.rules.arrays import Floats
from intse.rules.compiling import CELLS, loop


def thinned_linear(
    queries: Tensor, candidates: Tensor, biases: Tensor | None = None, *, draws: int
) -> Tensor:
    """As `linear`, in float32 on a CPU. At most `draws` of a query's scores pass a gradient back."""
    if not torch.is_grad_enabled():
        return linear(queries, candidates, biases)
    products = _ThinnedProduct.apply(queries, candidates, draws)
    return products if biases is None else products + biases


class _ThinnedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, candidates: Tensor, draws: int) -> Tensor:
        ctx.save_for_backward(queries, candidates)
        ctx.draws, ctx.lots = draws, torch.rand(len(queries), generator=own_generator.get())
        return linear(queries, candidates)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, None]:
        (queries, candidates), (gradient,) = ctx.saved_tensors, grads
        spacings = torch.linalg.vector_norm(gradient, 1, dim=1) / ctx.draws
        of_queries, of_candidates = queries.new_zeros(queries.shape), candidates.new_zeros(candidates.shape)
        arguments = gradient, spacings, ctx.lots, queries, candidates, of_queries, of_candidates
        _pass_back(*(tensor.detach().numpy() for tensor in arguments))
        return of_queries, of_candidates, None


@loop(CELLS, work=lambda gradient, *_: gradient.size)
def _pass_back(
    gradient: Floats,
    spacings: Floats,
    lots: Floats,
    queries: Floats,
    candidates: Floats,
    of_queries: Floats,
    of_candidates: Floats,
) -> None:
    """Systematic sampling: lay a row's small entries end to end, and take one at every spacing."""
    for row in range(len(gradient)):
        spacing = spacings[row]
        to_next = lots[row] * spacing
        for column in range(gradient.shape[1]):
            entry = gradient[row, column]
            if abs(entry) <= spacing:  # a larger one is kept as it is
                to_next -= abs(entry)
                if to_next >= 0:
                    continue
                to_next += spacing
                entry = spacing if entry > 0 else -spacing
            for place in range(queries.shape[1]):
                of_queries[row, place] += entry * candidates[column, place]
            for place in range(queries.shape[1]):
                of_candidates[column, place] += entry * queries[row, place]
