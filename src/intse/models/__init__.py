"""Tensor maths: one file a model family. Importing a family registers its names."""

from intse.models import intse
from intse.models.base import Model
from intse.models.registry import MODELS, model_class, register

__all__ = ["MODELS", "Model", "intse", "model_class", "register"]
