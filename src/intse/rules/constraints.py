"""What is never offered as an answer, whatever it scores."""

import copy

import numpy as np

from intse.graph.graph import Facts, Ids, Vocabulary
from intse.graph.types import RelationTypes
from intse.rules.arrays import Flags, padded


class Constraints:
    """Rules out labels that training never saw, types that a relation does not take, and unheard-of loops."""

    def __init__(
        self,
        facts: Facts,
        entity_count: int,
        relation_count: int,
        types: RelationTypes | None,
        mapped: Flags | None = None,
    ) -> None:
        """`mapped` entities have a row from their side information, even if they are in no fact."""
        heads, relations, tails = facts.T
        self._is_linked = np.zeros(entity_count, bool)
        self._is_linked[heads] = self._is_linked[tails] = True
        self.trained_entities = self._is_linked if mapped is None else self._is_linked | mapped
        self.new_entities = np.zeros(entity_count, bool)  # those of them whose rows are folded in
        self.trained_relations = np.bincount(relations, minlength=relation_count) > 0
        self.has_self_loops = np.bincount(relations[heads == tails], minlength=relation_count) > 0
        self.types, self._relation_count = types, relation_count

    def extended(self, facts: Facts, entities: Vocabulary, described: Ids | None) -> Constraints:
        """With more facts and entities. A new one counts as trained if it is linked, or else `described`."""
        grown = copy.copy(self)
        facts = facts[self.trained_relations[facts[:, 1]]]
        more = Constraints(facts, len(entities), self._relation_count, None)
        grown.new_entities = more._is_linked & ~padded(self._is_linked, len(entities))
        if described is not None:
            grown.new_entities[described] = True
        grown.trained_entities = grown.new_entities | padded(self.trained_entities, len(entities))
        grown.has_self_loops = more.has_self_loops | self.has_self_loops
        if self.types is not None:
            grown.types = self.types.extended(entities, np.flatnonzero(grown.new_entities), facts)
        return grown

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
