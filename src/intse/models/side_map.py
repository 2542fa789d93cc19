"""The learnt map from an entity's side information to a part of its row.

row = own part + W x + V ReLU(U x), for inputs x. It has no biases, so no inputs add nothing.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from intse.graph.graph import Arrays
from intse.models.randomness import drawing_from
from intse.models.texts import SIDE_INPUTS

PREFIX = "side_map."  # of its names among a run's weights
_GAIN = 4.0  # inputs have length 1, at which the map would learn more slowly than the rows
_ROWS_AT_ONCE = 4096


def mapped_entities(weights: Arrays) -> NDArray[np.bool_] | None:
    """Which of a run's entities have a row from side information, whether or not they are in a fact."""
    has_map = SIDE_INPUTS in weights and any(name.startswith(PREFIX) for name in weights)
    return np.asarray(weights[SIDE_INPUTS].view(np.uint16).any(1)) if has_map else None


class SideMap(nn.Module):
    def __init__(self, width: int, units: int, dimension: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, units, bias=False)
        self.output = nn.Linear(width + units, dimension, bias=False)
        nn.init.zeros_(self.output.weight)  # so that rows start as they would without it

    @classmethod
    def saved_in(cls, weights: Arrays) -> SideMap | None:
        own = {
            name.removeprefix(PREFIX): torch.from_numpy(array)
            for name, array in weights.items()
            if name.startswith(PREFIX)
        }
        if not own:
            return None
        units, width = own["hidden.weight"].shape
        with drawing_from(torch.Generator()):
            side_map = cls(width, units, len(own["output.weight"]))
        side_map.load_state_dict(own, assign=True)
        return side_map

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = _GAIN * inputs
        return self.output(torch.cat([inputs, self.hidden(inputs).relu_()], 1))

    @torch.no_grad()
    def map_all(self, inputs: Tensor) -> Tensor:
        """Any number of rows, in float32."""
        return torch.cat([self(some.float()) for some in inputs.split(_ROWS_AT_ONCE)])
