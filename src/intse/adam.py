"""AdamW on PyTorch's fused kernel.

The classes of `torch.optim` import the compiler when first used, which takes as long as a small training.
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.optim.adam import adam

Rate = float | Tensor  # a CUDA graph needs it on the device


class AdamW:
    """One group of named weights. Its `state` is plain named tensors, which a checkpoint can hold."""

    def __init__(
        self, weights: Mapping[str, Tensor], *, decay: float = 0.0, beta2: float = 0.999, eps: float = 1e-8
    ) -> None:
        self.weights, self.decay, self.beta2, self.eps = dict(weights), decay, beta2, eps
        self.state: dict[str, Tensor] = {}
        for name, weight in weights.items():
            self.state[f"{name}.momentum"] = torch.zeros_like(weight)
            self.state[f"{name}.square"] = torch.zeros_like(weight)
            self.state[f"{name}.step"] = weight.new_zeros(())

    def step(self, rate: Rate) -> None:
        """Apply each weight's gradient, if it has one, and release it."""
        self.apply({name: w.grad.to_dense() for name, w in self.weights.items() if w.grad is not None}, rate)
        for weight in self.weights.values():
            weight.grad = None

    @torch.no_grad()
    def apply(self, gradients: Mapping[str, Tensor], rate: Rate, rows: slice | None = None) -> None:
        """Gradients of some `rows` alone leave the step uncounted, until `count_step` follows the last."""
        weights = [self.weights[name] for name in gradients]
        momenta, squares, steps = (
            [self.state[f"{name}.{kind}"] for name in gradients] for kind in ("momentum", "square", "step")
        )
        if rows is not None:
            weights, momenta, squares = ([one[rows] for one in kind] for kind in (weights, momenta, squares))
            steps = [step.clone() for step in steps]
        adam(
            weights, list(gradients.values()), momenta, squares, [], steps,
            fused=True, decoupled_weight_decay=True, amsgrad=False, maximize=False,
            lr=rate, beta1=0.9, beta2=self.beta2, eps=self.eps, weight_decay=self.decay,
        )  # fmt: skip

    def count_step(self) -> None:
        for name in self.weights:
            self.state[f"{name}.step"] += 1
