"""Models that factorise the tensor of facts.

DistMult (Yang et al. 2015): Σ e_s ⊙ e_r ⊙ e_o
ComplEx (Trouillon et al. 2016): Re Σ e_s ⊙ e_r ⊙ conj(e_o), published here with N3 (Lacroix et al. 2018)
and relation prediction (Chen et al. 2021)
TuckER (Balažević et al. 2019): the core tensor, contracted with e_s, e_r and e_o
"""

import torch
from torch import Tensor, nn

from intse.models.base import Model, cubes
from intse.models.parts.complex import cubed_moduli, half_of, multiply
from intse.models.parts.dropout import Dropout
from intse.models.registry import register
from intse.settings import Architecture

_N3 = {
    "dimension": 2000,
    "regime": "1-vs-all",
    "loss": "softmax",
    "smoothing": 0,
    "optimizer": "adagrad",
    "learning_rate": 0.1,
    "epochs": 500,
}


@register("distmult")
class DistMult(Model):
    published = {
        "fb": {**_N3, "batch_size": 1000, "penalty": 0.05},
        "wn": {**_N3, "batch_size": 100, "penalty": 0.1},
    }
    recipe = {
        "dimension": 256,
        "learning_rate": 0.03,
        "penalty": 0.01,
        "embedding_decay": 0,
        "candidate_dropout": 0.1,
    }
    reads = ("candidate_dropout",)
    entity_bias = False

    def __init__(self, entity_count: int, relation_count: int, settings: Architecture) -> None:
        super().__init__(entity_count, relation_count, settings)
        for table in (self.entities, self.relations):
            table.initialise(nn.init.normal_, std=0.001)

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        return entities * relations

    def penalty(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        return cubes(heads) + cubes(relations) + cubes(tails)


@register("complex")
class ComplEx(DistMult):
    published = {
        "fb": {**DistMult.published["fb"], "relation_loss": 4},
        "wn": {**DistMult.published["wn"], "relation_loss": 0.05},
    }

    def relation_dimension(self, settings: Architecture) -> int:
        return 2 * half_of(settings.dimension)

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        return multiply(entities, relations)

    def penalty(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        return cubed_moduli(heads) + cubed_moduli(relations) + cubed_moduli(tails)


@register("tucker")
class TuckER(Model):
    published = {
        "fb": {
            "regime": "1-n",
            "epochs": 500,
            "learning_rate": 0.0005,
            "input_dropout": 0.3,
            "channel_dropout": 0.4,
        },
        "wn": {
            "regime": "1-n",
            "epochs": 500,
            "learning_rate": 0.01,
            "relation_dimension": 30,
            "channel_dropout": 0.2,
            "hidden_dropout": 0.3,
        },
    }
    recipe = {"dimension": 100, "relation_dimension": 32, "channel_dropout": 0}
    reads = ("relation_dimension", "input_dropout", "channel_dropout", "hidden_dropout", "candidate_dropout")
    entity_bias = False

    def __init__(self, entity_count: int, relation_count: int, settings: Architecture) -> None:
        super().__init__(entity_count, relation_count, settings)
        size = settings.dimension
        self.core = nn.Parameter(torch.empty(self.relation_dimension(settings), size, size).uniform_(-1, 1))
        self.before = nn.Sequential(nn.BatchNorm1d(size), Dropout(settings.input_dropout))
        self.matrix_dropout = Dropout(settings.channel_dropout)
        self.after = nn.Sequential(nn.BatchNorm1d(size), Dropout(settings.hidden_dropout))

    def relation_dimension(self, settings: Architecture) -> int:
        return settings.relation_dimension or settings.dimension

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        matrices = self.matrix_dropout(relations @ self.core.flatten(1)).unflatten(1, self.core.shape[1:])
        return self.after((self.before(entities)[:, None] @ matrices)[:, 0].to(entities.dtype))

    def working_values(self, candidate_count: int) -> int:
        return candidate_count + self.core[0].numel()
