"""Models by name."""

from collections.abc import Callable

from intse.errors import unknown
from intse.models.base import Model

MODELS: dict[str, type[Model]] = {}


def register[ModelClass: type[Model]](name: str) -> Callable[[ModelClass], ModelClass]:
    def add(model: ModelClass) -> ModelClass:
        MODELS[name.lower()] = model
        return model

    return add


def model_class(name: str) -> type[Model]:
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    return MODELS[name]
