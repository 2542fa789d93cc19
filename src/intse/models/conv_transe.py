"""Conv-TransE (Shang et al. 2019): 1D filters over the entity and the relation as two channels.

score = ReLU(vec(ReLU([ê_s; e_r] ⋆ ω)) W) · ê_o, where ê is the entity table after a batch norm.
"""

import torch
from torch import Tensor, nn

from intse.models.convolutional import COMMON_SETTINGS, ConvolutionalModel
from intse.models.parts.dropout import Dropout
from intse.models.registry import register
from intse.settings import Architecture

_PUBLISHED = {
    "kernel": 3,
    "input_dropout": 0,
    "channel_dropout": 0.2,
    "hidden_dropout": 0.2,
    "regime": "1-n",
    "learning_rate": 0.003,
    "epochs": 1000,
}


@register("conv-transe")
class ConvTransE(ConvolutionalModel):
    published = {"fb": {**_PUBLISHED, "filters": 100}, "wn": {**_PUBLISHED, "filters": 300}}
    recipe = {"dimension": 100, "filters": 8, "kernel": 3, "last_relu": True, "candidate_dropout": 0}
    reads = COMMON_SETTINGS
    entity_bias = False

    def __init__(self, entity_count: int, relation_count: int, settings: Architecture) -> None:
        super().__init__(entity_count, relation_count, settings)
        self.table_norm = nn.BatchNorm1d(settings.dimension)
        self.features = nn.Sequential(
            nn.BatchNorm1d(2),
            Dropout(settings.input_dropout),
            nn.Conv1d(2, settings.filters, settings.kernel, padding="same"),
            nn.BatchNorm1d(settings.filters),
            nn.ReLU(),
            nn.Flatten(),
        )
        self.add_head(settings.filters * settings.dimension, settings)

    def forward(self, entities: Tensor, relations: Tensor, candidates: Tensor | None = None) -> Tensor:
        table = self.table_norm(self.entities()) if self.training else None

        def vectors(ids: Tensor | None) -> Tensor:
            if table is None:  # the norm's statistics are fixed, so only these rows need it
                rows = self.entities(ids)
                return self.table_norm(rows.flatten(0, -2)).view(rows.shape)
            return table if ids is None else nn.functional.embedding(self.entities.places(ids), table)

        return self.products(self.query(vectors(entities), self.relations(relations)), candidates, vectors)

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        maps = self.features(torch.stack([entities, relations], 1))
        return self.head(self.projection(self.channel_dropout(maps)))  # here it drops single values
