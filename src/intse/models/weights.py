"""A model to and from the arrays that a run stores."""

from collections.abc import Mapping

import torch
from torch import Tensor

from intse.errors import IntseError
from intse.graph.graph import Arrays, Graph
from intse.models import MODELS, Model, model_class
from intse.models.base import hollow
from intse.settings import Architecture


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
        with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to use up
            return MODELS[settings.model](entity_count, relation_count, settings)
    finally:
        hollow.reset(token)


def restored_model(graph: Graph, settings: Architecture, weights: Arrays, device: torch.device) -> Model:
    """On the CPU it shares the arrays' memory."""
    model, tensors = hollow_model(*graph.sizes, settings), as_tensors(weights)
    model.entities.hold(*(tensors[f"entities.{name}"] for name, _ in model.entities.named_parameters()))
    model.load_state_dict(tensors, assign=True)
    return model.to(device).eval()


def as_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    """On the CPU these share the tensors' memory."""
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def as_tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
