"""A model to and from the arrays that a run stores."""

from collections.abc import Mapping

import torch
from torch import Tensor

from intse.errors import IntseError
from intse.graph.graph import Arrays, Graph
from intse.hardware import ordinary_torch
from intse.models import MODELS, Model, model_class
from intse.models.base import hollow
from intse.models.randomness import SkippingFills, drawing_from
from intse.models.side_map import PREFIX, mapped_entities
from intse.models.texts import TextTable
from intse.settings import Architecture

_OF_SIDE = ("side.", PREFIX)  # saved rows already hold what the network takes from these


def new_model(graph: Graph, settings: Architecture) -> Model:
    return model_class(settings.model)(*graph.sizes, settings)


def hollow_model(entity_count: int, relation_count: int, settings: Architecture) -> Model:
    """A model with no entity rows yet, for weights that are about to be given."""
    if settings.model not in MODELS:
        raise IntseError(
            f"This run's model, {settings.model!r}, is not part of intse. Import the file that registers its "
            "class first, or give it as: intse --plugin FILE.py ..."
        )
    token = hollow.set(True)
    try:
        with drawing_from(torch.Generator()):
            return MODELS[settings.model](entity_count, relation_count, settings)
    finally:
        hollow.reset(token)


def outline(sizes: tuple[int, int], settings: Architecture) -> Model:
    """A hollow model to count weights on, which takes no memory for them."""
    try:
        with SkippingFills():
            return hollow_model(*sizes, settings)
    except RuntimeError:  # too large even to reserve
        with torch.device("meta"):  # not the first choice, as it imports the compiler for a second
            return hollow_model(*sizes, settings)


def model_with(weights: Arrays, sizes: tuple[int, int], settings: Architecture) -> Model:
    """On the CPU, sharing the arrays' memory."""
    model = hollow_model(*sizes, settings)
    tensors = as_tensors({name: array for name, array in weights.items() if not name.startswith(_OF_SIDE)})
    model.entities.hold(tensors["entities.weight"], tensors.get("entities.bias"))
    model.load_state_dict(tensors, assign=True)
    return model


@ordinary_torch()
def restored_model(graph: Graph, settings: Architecture, weights: Arrays, device: torch.device) -> Model:
    """In eval mode. On the CPU it shares the arrays' memory."""
    model = model_with(weights, graph.sizes, settings).to(device).eval()
    model.entities.is_mapped = mapped_entities(weights)
    if texts := TextTable.saved_in(weights):
        model.entities.texts = texts.to(device)
    return model


def as_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    """On the CPU these share the tensors' memory."""
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def as_tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
