"""What is never offered as an answer, whatever it scores."""

import numpy as np

from intse.graph.graph import Facts
from intse.graph.types import RelationTypes
from intse.rules.arrays import Flags


class Constraints:
    """Rules out labels that training never saw, types that a relation does not take, and unheard-of loops."""

    def __init__(
        self, facts: Facts, entity_count: int, relation_count: int, types: RelationTypes | None
    ) -> None:
        heads, relations, tails = facts.T
        self.trained_entities = np.zeros(entity_count, bool)
        self.trained_entities[heads] = self.trained_entities[tails] = True
        self.trained_relations = np.bincount(relations, minlength=relation_count) > 0
        self.has_self_loops = np.bincount(relations[heads == tails], minlength=relation_count) > 0
        self.types, self._relation_count = types, relation_count

    def are_trained(self, facts: Facts) -> Flags:
        """Whether training saw all three labels of each fact."""
        heads, relations, tails = facts.T
        return self.trained_entities[heads] & self.trained_relations[relations] & self.trained_entities[tails]

    def are_possible(self, facts: Facts) -> Flags:
        """Whether each fact's ends suit its relation."""
        heads, relations, tails = facts.T
        possible = (heads != tails) | self.has_self_loops[relations]
        if self.types is not None:
            possible &= self.types.allows(relations, tails)
            possible &= self.types.allows(relations + self._relation_count, heads)
        return possible

    def possible_answers(self, relation: int) -> Flags:
        """Which entities may answer a relation, or an inverse."""
        if self.types is None:
            return self.trained_entities
        return self.trained_entities & self.types.takes[relation, self.types.group_of]
