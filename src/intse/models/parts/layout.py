"""Where each component of the entity and the relation goes on the grid."""

import math

import torch
from torch import Tensor

from intse.errors import IntseError
from intse.settings import MAX_DIMENSION


def checkered(height: int, width: int, boards: int) -> Tensor:
    """(boards, height, width) places in [entity; relation]: shuffled, with the two alternating."""
    dimension = height * width // 2
    parity = (torch.arange(height)[:, None] + torch.arange(width)).flatten()
    places = torch.empty(boards, height * width, dtype=torch.int64)
    for board in range(boards):
        entity_cells_first = ((parity + board) % 2).argsort(stable=True)
        places[board, entity_cells_first] = torch.cat(
            [torch.randperm(dimension), torch.randperm(dimension) + dimension]
        )
    return places.view(boards, height, width)


def stacked(height: int, width: int, boards: int) -> Tensor:
    """The entity above the relation, unshuffled."""
    return torch.arange(height * width).view(height, width).repeat(boards, 1, 1)


LAYOUTS = {"checkered": checkered, "stacked": stacked}


def grid_for(dimension: int, kernel: int) -> tuple[int, int]:
    """Height and width of the squarest grid that holds two embeddings, if the filters fit on it."""
    if kernel % 2 == 0:
        raise IntseError(f"kernel must be odd: try {kernel - 1} or {kernel + 1}.")
    height, width = _squarest(dimension)
    if kernel // 2 > height:
        fitting = [size for size in range(2, MAX_DIMENSION) if kernel // 2 <= _squarest(size)[0]]
        nearby = sorted(sorted(fitting, key=lambda size: abs(size - dimension))[:3])
        raise IntseError(
            f"dimension {dimension} makes a {height}×{width} grid, too narrow for kernel {kernel}. "
            f"Use dimension {', '.join(map(str, nearby))}, or a kernel of at most {2 * height + 1}."
        )
    return height, width


def _squarest(dimension: int) -> tuple[int, int]:
    cells = 2 * dimension
    height = next(side for side in range(math.isqrt(cells), 0, -1) if cells % side == 0)
    return height, cells // height
