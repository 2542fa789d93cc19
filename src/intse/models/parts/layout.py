"""Where each component of the entity and the relation goes on the grid."""

import math
from collections.abc import Callable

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


def squarest(cells: int) -> tuple[int, int]:
    """The shorter and the longer side."""
    short = next(side for side in range(math.isqrt(cells), 0, -1) if cells % side == 0)
    return short, cells // short


def shared_grid(dimension: int) -> tuple[int, int]:
    """The squarest grid that holds two embeddings."""
    return squarest(2 * dimension)


def two_upright_grids(dimension: int) -> tuple[int, int]:
    """ConvE's: each embedding on its own tall grid, one above the other."""
    width, height = squarest(dimension)
    return 2 * height, width


def grid_for(
    dimension: int,
    kernel: int,
    padding: str,
    shape: Callable[[int], tuple[int, int]] = shared_grid,
    rows: int = 0,
) -> tuple[int, int]:
    """Height and width of the grid, if the filters fit on it. `rows` overrules the usual `shape`."""
    if kernel % 2 == 0:
        raise IntseError(f"kernel must be odd: try {kernel - 1} or {kernel + 1}.")
    least = kernel if padding == "none" else kernel // 2
    if rows:
        if 2 * dimension % rows or min(rows, 2 * dimension // rows) < least:
            raise IntseError(
                f"grid_height {rows} must divide {2 * dimension} cells into a grid that kernel {kernel} fits."
            )
        return rows, 2 * dimension // rows
    height, width = shape(dimension)
    if min(height, width) < least:
        fitting = [size for size in range(2, MAX_DIMENSION + 1) if min(shape(size)) >= least]
        nearby = sorted(sorted(fitting, key=lambda size: abs(size - dimension))[:3])
        raise IntseError(
            f"dimension {dimension} makes a {height}×{width} grid, too narrow for kernel {kernel}. "
            f"Use a smaller kernel, or dimension {', '.join(map(str, nearby))}."
        )
    return height, width
