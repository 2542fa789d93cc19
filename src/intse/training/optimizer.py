"""Which rule updates each weight: AdamW, Adagrad, Muon (Jordan et al. 2024), or one for single rows."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from intse.adam import AdamW, Rate
from intse.models.table import Table
from intse.settings import Settings

_MUON_MOMENTUM = 0.95
_LEAST_LAYER_SIDE = 16  # thinner matrices, such as the gate's, take neither decay nor Muon


class Optimizer:
    """Its `state` is plain named tensors, which a checkpoint holds and processes can share out."""

    def __init__(
        self, trained: nn.Module, settings: Settings, dtype: torch.dtype, entities: Table | None = None
    ) -> None:
        self.settings, self.dtype = settings, dtype
        self.state: dict[str, Tensor] = {}
        self._rules: list[tuple[Tensor, Callable[[Tensor, Tensor, Rate], None]]] = []
        self._weights = list(trained.parameters())
        by_decay: dict[float, dict[str, Tensor]] = {}
        for name, weight in trained.named_parameters():
            owner, is_matrix = trained.get_submodule(name.rpartition(".")[0]), weight.dim() == 2
            is_layer = isinstance(owner, nn.Linear) and is_matrix and min(weight.shape) >= _LEAST_LAYER_SIDE
            is_table = isinstance(owner, Table) and is_matrix
            decay = settings.embedding_decay if is_table else settings.weight_decay if is_layer else 0.0
            if owner is entities and settings.row_rate:
                squares, visits = (
                    self._zeros(f"{name}.{kind}", weight, len(weight)) for kind in ("square", "visits")
                )
                self._rules.append((weight, partial(self._row_step, squares, visits, decay)))
            elif settings.optimizer == "adagrad":
                squares = self._zeros(f"{name}.square", weight, *weight.shape)
                self._rules.append((weight, partial(_adagrad_step, squares, decay)))
            elif settings.optimizer == "muon" and is_layer:
                momentum = self._zeros(f"{name}.momentum", weight, *weight.shape)
                self._rules.append((weight, partial(self._muon_step, momentum, decay)))
            else:
                by_decay.setdefault(decay, {})[name] = weight
        self._adams = [AdamW(group, decay=decay, beta2=settings.beta2) for decay, group in by_decay.items()]
        for adam in self._adams:
            self.state |= adam.state

    def _zeros(self, name: str, like: Tensor, *shape: int) -> Tensor:
        self.state[name] = like.new_zeros(shape)
        return self.state[name]

    @torch.no_grad()
    def step(self, rate: Rate) -> None:
        """Apply the gradients, then release them."""
        for adam in self._adams:
            adam.step(rate)
        for weight, rule in self._rules:
            if weight.grad is not None:
                rule(weight, weight.grad, rate)
        self.release()

    def release(self) -> None:
        for weight in self._weights:
            weight.grad = None

    def _muon_step(
        self, momentum: Tensor, decay: float, weight: Tensor, gradient: Tensor, rate: Rate
    ) -> None:
        momentum.lerp_(gradient, 1 - _MUON_MOMENTUM)
        update = orthogonalised(gradient.lerp_(momentum, _MUON_MOMENTUM), self.dtype)
        # Scaled to the size of a typical Adam step, so that one learning rate serves both.
        weight.mul_(1 - rate * decay).sub_(update.mul_(rate * 0.2 * max(weight.shape) ** 0.5))

    def _row_step(
        self, squares: Tensor, visits: Tensor, decay: float, weight: Tensor, sparse: Tensor, rate: Rate
    ) -> None:
        """Adam without momentum, on the rows in a sparse gradient, with one scale for each whole row."""
        table = weight.unsqueeze(1).flatten(1)
        rows, gradient = sparse.indices()[0], sparse.values().unsqueeze(1).flatten(1)
        visits[rows] = visited = visits[rows] + 1
        novelty = visited.reciprocal().clamp(min=1 - self.settings.beta2)
        squares[rows] = square = squares[rows].lerp(gradient.square().mean(1), novelty)
        sizes = -rate * self.settings.row_rate / (square.sqrt() + 1e-12)
        updated = table.index_select(0, rows).mul_(1 - rate * decay).addcmul_(gradient, sizes[:, None])
        table.index_copy_(0, rows, updated)


def _adagrad_step(squares: Tensor, decay: float, weight: Tensor, gradient: Tensor, rate: Rate) -> None:
    """PyTorch's cannot be recorded in a CUDA graph."""
    gradient = gradient.to_dense()
    size = squares.addcmul_(gradient, gradient).sqrt().add_(1e-10)
    weight.mul_(1 - rate * decay).addcdiv_(gradient * rate, size, value=-1)


def orthogonalised(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """The matrix with its singular values pushed towards 1.

    The Newton–Schulz steps run on the small Gram matrix, so the wide one takes part in just two products.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T, dtype).T
    wide = (matrix / (matrix.norm() + 1e-20)).to(dtype)
    gram = (wide @ wide.T).float()
    gram.diagonal().add_(0.002 * gram.norm())  # rounding must not make an eigenvalue negative
    size = gram.norm() + 1e-20
    gram /= size
    identity = torch.eye(len(gram), device=gram.device)
    whitening = identity * size.rsqrt()
    for _ in range(3):
        factor = 3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram
        whitening, gram = factor @ whitening, factor @ gram @ factor
    return whitening.to(dtype) @ wide
