"""Models in which a relation moves the head to near the tail.

TransE (Bordes et al. 2013): γ − ‖e_s + e_r − e_o‖₁
RotatE (Sun et al. 2019): γ − Σ |e_s · exp(iθ_r) − e_o|, over complex components
"""

import math

import torch
from torch import Tensor, nn

from intse.models.factwise import FactwiseModel
from intse.models.parts.complex import half_of, multiply
from intse.models.registry import register
from intse.settings import Architecture

_SAMPLED = {"regime": "sampled", "loss": "adversarial", "rare_first": True}
_FB = {
    "dimension": 1000,
    "margin": 9,
    "temperature": 1,
    "batch_size": 1024,
    "negatives": 256,
    "steps": 100_000,
}
_WN = {
    "dimension": 500,
    "margin": 6,
    "temperature": 0.5,
    "batch_size": 512,
    "negatives": 1024,
    "steps": 80_000,
}


class _DistanceModel(FactwiseModel):
    published = {
        name: {**_SAMPLED, **own, "learning_rate": 0.00005} for name, own in (("fb", _FB), ("wn", _WN))
    }
    recipe = {
        "regime": "sampled",
        "loss": "adversarial",
        "dimension": 100,
        "margin": 6,
        "learning_rate": 0.005,
        "embedding_decay": 0.3,
        "negatives": 32,
        "smoothing": 0,
        "relation_loss": 0,
        "penalty": 0,
        "batch_size": 256,
    }
    reads = ("margin",)

    def __init__(self, entity_count: int, relation_count: int, settings: Architecture) -> None:
        super().__init__(entity_count, relation_count, settings)
        self.margin = settings.margin
        self.spread = (settings.margin + 2) / self.relation_dimension(settings)
        for table in (self.entities, self.relations):
            table.initialise(nn.init.uniform_, a=-self.spread, b=self.spread)


@register("transe")
class TransE(_DistanceModel):
    def compare(self, entities: Tensor, relations: Tensor, backwards: Tensor, candidates: Tensor) -> Tensor:
        moved = entities + torch.where(backwards, -relations, relations)
        return self.margin - (moved - candidates).abs().sum(2)


@register("rotate")
class RotatE(_DistanceModel):
    published = {
        name: {**settings, "dimension": 2 * settings["dimension"]}
        for name, settings in _DistanceModel.published.items()
    }

    def relation_dimension(self, settings: Architecture) -> int:
        return half_of(settings.dimension)

    def compare(self, entities: Tensor, relations: Tensor, backwards: Tensor, candidates: Tensor) -> Tensor:
        angles = torch.where(backwards, -relations, relations) * (math.pi / self.spread)
        real, imaginary = (multiply(entities, torch.cat([angles.cos(), angles.sin()], 2)) - candidates).chunk(
            2, 2
        )
        # The small constant keeps the gradient finite where the two coincide.
        return self.margin - (real * real + imaginary * imaginary + 1e-20).sqrt().sum(2)
