from torch import nn

from intse.models import Model, register


@register("gated")
class Gated(Model):
    def __init__(self, entity_count, relation_count, settings):
        super().__init__(entity_count, relation_count, settings)
        self.mix = nn.Linear(settings.dimension, settings.dimension)
        self.norm = nn.BatchNorm1d(settings.dimension)

    def query(self, entities, relations):
        return self.norm(self.mix(entities * relations.sigmoid()) + relations)
