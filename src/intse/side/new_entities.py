"""What side information says of entities that a run never saw."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from intse.graph.graph import Vocabulary
from intse.hardware import ordinary_torch
from intse.models.side_map import SideMap
from intse.models.texts import SIDE_INPUTS, TEXT_CENTRE, TextTable
from intse.side.arrays import side_arrays
from intse.side.encoder import Encoder
from intse.storage.saved import SavedRun

_NEIGHBOURS = 10


@dataclass(frozen=True)
class SideRows:
    vectors: Tensor  # (entities, dimension) on the CPU, and zero for one with no side information
    texts: TextTable | None  # for `Table.append`; None if the run has no texts
    is_described: NDArray[np.bool_]


@ordinary_torch()
@torch.no_grad()
def side_rows(
    saved: SavedRun,
    entities: Vocabulary,
    vectors: Mapping[str, NDArray[Any]] | None = None,
    encoder: str | None = None,
) -> SideRows:
    """For the labels of `entities`, from their names, texts and types there, and from the user's `vectors`.

    Only texts need the run's encoder. Unless that is the default one, `encoder` must name it too.
    """
    weights, name = saved.weights, saved.settings.encoder
    trained = torch.from_numpy(weights["entities.weight"])
    rows = trained.new_zeros(len(entities), trained.shape[1])
    if SIDE_INPUTS not in weights:
        return SideRows(rows, None, np.zeros(len(entities), bool))

    encode = Encoder(name, encoder == name, torch.device("cpu")).encode if TEXT_CENTRE in weights else None
    side = side_arrays(entities, vectors or {}, encode, weights)
    inputs = torch.from_numpy(side[SIDE_INPUTS])
    is_described = inputs.any(1)
    if side_map := SideMap.saved_in(weights):
        rows = side_map.map_all(inputs)
    elif is_described.any():
        likeness = inputs[is_described].float() @ torch.from_numpy(weights[SIDE_INPUTS]).float().T
        nearest = likeness.topk(min(_NEIGHBOURS, len(trained))).indices
        rows[is_described] = trained[nearest].mean(1)
    return SideRows(rows, TextTable.saved_in(side), is_described.numpy())
