"""A wide ComplEx that learns from the facts while the model learns from it. A run does not keep it."""

from intse.models.bilinear import ComplEx
from intse.settings import Architecture, Settings


def new_teacher(entity_count: int, relation_count: int, settings: Settings) -> ComplEx | None:
    if not settings.teacher_dimension:
        return None
    return ComplEx(entity_count, relation_count, Architecture(dimension=settings.teacher_dimension))
