"""Which rule updates each weight: AdamW, Adagrad, Muon (Jordan et al. 2024), or one for single rows."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from intse.adam import AdamW, Rate
from intse.hardware import Workers
from intse.models.table import Table
from intse.settings import Settings
from intse.training.gradients import Gradient, summed, summed_by_row

_MUON_MOMENTUM = 0.95
_LEAST_LAYER_SIDE = 16  # thinner matrices, such as the gate's, take neither decay nor Muon
_BLOCK_VALUES = 2**20  # of the entity table, updated at once while their summed gradient is in a CPU's cache

Job = Callable[[], None]


class Optimizer:
    """Its `state` is plain named tensors, which a checkpoint holds and processes can share out."""

    def __init__(
        self, trained: nn.Module, settings: Settings, dtype: torch.dtype, entities: Table | None = None
    ) -> None:
        self.state: dict[str, Tensor] = {}
        self._weights = {name: w.detach() for name, w in trained.named_parameters() if w.requires_grad}
        self._rules: dict[str, Callable[[Tensor, Tensor, Rate], None]] = {}
        self._row_rules: dict[str, Callable[[Tensor, list[Gradient], slice, Rate], None]] = {}
        self._table_adagrads: dict[str, tuple[Tensor, float]] = {}  # sums of squares, and the decay
        self._table_adams: dict[str, AdamW] = {}
        by_decay: dict[float, dict[str, Tensor]] = {}
        for name, weight in self._weights.items():
            owner, is_matrix = trained.get_submodule(name.rpartition(".")[0]), weight.dim() == 2
            is_layer = isinstance(owner, nn.Linear) and is_matrix and min(weight.shape) >= _LEAST_LAYER_SIDE
            is_table = isinstance(owner, Table) and is_matrix
            decay = settings.embedding_decay if is_table else settings.weight_decay if is_layer else 0.0
            if owner is entities and settings.row_rate:
                squares, visits = (
                    self._zeros(f"{name}.{kind}", weight, len(weight)) for kind in ("square", "visits")
                )
                self._row_rules[name] = partial(_row_step, settings, squares, visits, decay)
            elif settings.optimizer == "adagrad":
                squares = self._zeros(f"{name}.square", weight, *weight.shape)
                if owner is entities and is_matrix:
                    self._table_adagrads[name] = squares, decay
                else:
                    self._rules[name] = partial(_adagrad_step, squares, decay)
            elif settings.optimizer == "muon" and is_layer:
                momentum = self._zeros(f"{name}.momentum", weight, *weight.shape)
                self._rules[name] = partial(_muon_step, dtype, momentum, decay)
            elif owner is entities and is_matrix:
                self._table_adams[name] = AdamW({name: weight}, decay=decay, beta2=settings.beta2)
            else:
                by_decay.setdefault(decay, {})[name] = weight
        self._adams = [AdamW(group, decay=decay, beta2=settings.beta2) for decay, group in by_decay.items()]
        for adam in (*self._adams, *self._table_adams.values()):
            self.state |= adam.state

    def _zeros(self, name: str, like: Tensor, *shape: int) -> Tensor:
        self.state[name] = like.new_zeros(shape)
        return self.state[name]

    def step(self, batches: Sequence[Mapping[str, Gradient]], rate: Rate, workers: Workers) -> None:
        """Apply the sum of the micro-batches' gradients, which are used up."""
        gradients: dict[str, list[Gradient]] = {}
        for batch in batches:
            for name, gradient in batch.items():
                gradients.setdefault(name, []).append(gradient)
        workers.run(self._jobs(gradients, rate, workers.count))
        for adam in self._table_adams.values():
            adam.count_step()

    def _jobs(self, gradients: dict[str, list[Gradient]], rate: Rate, worker_count: int) -> Iterator[Job]:
        """The long ones first, so that the short ones even out the workers' loads."""

        def by_rule(name: str) -> None:
            self._rules[name](self._weights[name], summed(gradients[name], self._weights[name]), rate)

        def by_adam(adam: AdamW, rows: slice | None = None) -> None:
            weights = {name: weight for name, weight in adam.weights.items() if name in gradients}
            adam.apply({name: summed(gradients[name], w, rows) for name, w in weights.items()}, rate, rows)

        def by_adagrad(name: str, rows: slice) -> None:
            weight, (squares, decay) = self._weights[name], self._table_adagrads[name]
            _adagrad_step(squares[rows], decay, weight[rows], summed(gradients[name], weight, rows), rate)

        yield from (partial(by_rule, name) for name in self._rules if name in gradients)
        yield from (partial(by_adam, adam) for adam in self._adams)
        for name, rule in self._row_rules.items():
            for rows in _blocks(weight := self._weights[name], worker_count):
                yield partial(rule, weight, gradients[name], rows, rate)
        for name, adam in self._table_adams.items():
            yield from (partial(by_adam, adam, rows) for rows in _cached_blocks(self._weights[name]))
        for name in self._table_adagrads:
            yield from (partial(by_adagrad, name, rows) for rows in _cached_blocks(self._weights[name]))


# Rules are plain functions: as methods they would make a cycle, which keeps the weights in memory.
def _muon_step(
    dtype: torch.dtype, momentum: Tensor, decay: float, weight: Tensor, gradient: Tensor, rate: Rate
) -> None:
    momentum.lerp_(gradient, 1 - _MUON_MOMENTUM)
    update = orthogonalised(gradient.lerp_(momentum, _MUON_MOMENTUM), dtype)
    # Scaled to the size of a typical Adam step, so that one learning rate serves both.
    weight.mul_(1 - rate * decay).sub_(update.mul_(rate * 0.2 * max(weight.shape) ** 0.5))


def _row_step(
    settings: Settings,
    squares: Tensor,
    visits: Tensor,
    decay: float,
    weight: Tensor,
    gradients: list[Gradient],
    block: slice,
    rate: Rate,
) -> None:
    """Adam without momentum, on the rows that have a gradient, with one scale for each whole row."""
    table, total = weight.unsqueeze(1).flatten(1), summed_by_row(gradients, weight, block)
    rows, gradient = total.places, total.values.unsqueeze(1).flatten(1)
    visits[rows] = visited = visits[rows] + 1
    novelty = visited.reciprocal().clamp(min=1 - settings.beta2)
    squares[rows] = square = squares[rows].lerp(gradient.square().mean(1), novelty)
    sizes = -rate * settings.row_rate / (square.sqrt() + 1e-12)
    updated = table.index_select(0, rows).mul_(1 - rate * decay).addcmul_(gradient, sizes[:, None])
    table.index_copy_(0, rows, updated)


def _blocks(table: Tensor, count: int) -> list[slice]:
    """So many even ranges of its rows. A GPU takes them all at once."""
    count = count if table.is_cpu else 1
    return [slice(*ends) for ends in pairwise(len(table) * block // count for block in range(count + 1))]


def _cached_blocks(table: Tensor) -> list[slice]:
    return _blocks(table, math.ceil(table.numel() / _BLOCK_VALUES))


def _adagrad_step(squares: Tensor, decay: float, weight: Tensor, gradient: Tensor, rate: Rate) -> None:
    """PyTorch's cannot be recorded in a CUDA graph."""
    size = squares.addcmul_(gradient, gradient).sqrt().add_(1e-10)
    weight.mul_(1 - rate * decay).addcdiv_(gradient.mul_(rate), size, value=-1)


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
