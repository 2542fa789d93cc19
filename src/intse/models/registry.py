"""Models by name."""

from collections.abc import Callable
from typing import TypeVar

from intse.errors import unknown
from intse.models.base import Model

MODELS: dict[str, type[Model]] = {}
ModelClass = TypeVar("ModelClass", bound=type[Model])


def register(name: str) -> Callable[[ModelClass], ModelClass]:
    def add(model: ModelClass) -> ModelClass:
        MODELS[name.lower()] = model
        return model

    return add


def model_class(name: str) -> type[Model]:
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    return MODELS[name]
