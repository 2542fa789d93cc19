"""What training may know of a graph. Test facts are not part of it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts, Graph, no_facts
from intse.graph.twins import Twins
from intse.graph.types import RelationTypes, relation_types


@dataclass(frozen=True)
class TrainingData:
    sizes: tuple[int, int]  # how many entities, and how many relations
    train: Facts
    valid: Facts = field(default_factory=no_facts)
    false: Facts = field(default_factory=no_facts)
    types: RelationTypes | None = None
    target: int | None = None  # the relation that matters most
    side_inputs: NDArray[np.float16] | None = None  # (entities, width): their side information

    @classmethod
    def of(
        cls, graph: Graph, target: str = "", side_inputs: NDArray[np.float16] | None = None
    ) -> TrainingData:
        false = graph.ids(graph.verdicts.false)
        if len(false):
            false = false[~AnswerIndex(graph.train, *graph.sizes).holds(false)]
        types = relation_types(graph.entities, graph.train, len(graph.relations))
        target_id = graph.relations.id_of(target) if target else None
        return cls(graph.sizes, graph.train, graph.valid, false, types, target_id, side_inputs)

    def with_mirror_images(self, least_share: float) -> Facts:
        """The training facts, and those of their mirror images that nothing known rules out."""
        images = mirror_images(self.train, *self.sizes, least_share)
        possible = ~AnswerIndex(self.false, *self.sizes).holds(images)
        if self.types is not None:
            heads, relations, tails = images.T
            possible &= self.types.allows(relations, tails) & self.types.allows(
                relations + self.sizes[1], heads
            )
        return np.concatenate([self.train, images[possible]])


def mirror_images(facts: Facts, entity_count: int, relation_count: int, least_share: float) -> Facts:
    """The facts implied by relations that are symmetric, or inverses, in this share of their facts."""
    twins = Twins(facts, entity_count, relation_count).relations
    kept = twins.inverted & (twins.shares >= least_share)
    images = [facts[:0]]
    for first, second in zip(twins.first[kept], twins.second[kept], strict=True):
        for source, target in {(first, second), (second, first)}:
            images.append(facts[facts[:, 1] == source, ::-1])
            images[-1][:, 1] = target
    return np.concatenate(images)
