"""Tensor maths: one file a model family. Importing a family registers its names."""

from intse.models import bilinear, conv_transe, conve, convkb, distance, intse, jointe, kmae  # noqa: F401
from intse.models.base import Model
from intse.models.registry import MODELS, model_class, register

__all__ = ["MODELS", "Model", "model_class", "register"]
