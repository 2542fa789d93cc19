"""The facts that a network trained on, indexed and counted."""

from functools import partial

import numpy as np

from intse.graph.answers import AnswerIndex, ExtendedIndex
from intse.graph.graph import Arrays, Facts, Graph, Ids, Vocabulary
from intse.graph.types import RelationTypes, relation_types
from intse.rules.arrays import Flags, Map
from intse.rules.caching import built_once
from intse.rules.constraints import Constraints
from intse.rules.overlap import Overlap, choose_overlap_paths
from intse.rules.path_rules import PathRules, count_rules
from intse.rules.paths import ExtendedFinder, PathFinder
from intse.rules.relation_cooccurrence import RelationCooccurrence, count_cooccurrence
from intse.rules.traits import ExtendedTraits, Traits, count_traits, renumbered_traits

# These decide what the re-ranker's features mean, so they are kept when the facts are counted again.
CHOICES = ("longest", "narrow", "overlap_paths")
_FACTS_TO_STORE_INDEX = 1_000_000  # fewer are indexed again in under a second
_FREE_OF_INDEX = ("rule_", "role_", "peer")  # counts that refer to no place in the index of answers
_SLIGHT_GROWTH = 1.01  # by default, a single file holds out so little from two million facts


class GraphStatistics:
    """`counts` holds those that a run stores. Any that it lacks are counted when first needed."""

    def __init__(
        self,
        sizes: tuple[int, int],
        facts: Facts,
        counts: Arrays,
        seed: int = 0,
        types: RelationTypes | None = None,
        mapped: Flags | None = None,
    ) -> None:
        self.facts, self._counts, self._seed, self._types = facts, dict(counts), seed, types
        self._mapped = mapped
        self.entity_count, self.relation_count = sizes

    @classmethod
    def of(
        cls, graph: Graph, facts: Facts, counts: Arrays, seed: int = 0, mapped: Flags | None = None
    ) -> GraphStatistics:
        """Of some of a graph's facts, with the types that they show each relation to take."""
        types = relation_types(graph.entities, facts, len(graph.relations))
        return cls(graph.sizes, facts, counts, seed, types, mapped)

    @built_once
    def relation_sizes(self) -> Ids:
        return np.bincount(self.facts[:, 1], minlength=self.relation_count)

    @built_once
    def known(self) -> AnswerIndex:
        if "link_keys" in self._counts:
            return AnswerIndex.of_keys(self._counts["link_keys"], self.entity_count, self.relation_count)
        return AnswerIndex(self.facts, self.entity_count, self.relation_count)

    @built_once
    def finder(self) -> PathFinder:
        return PathFinder(self.known, self.relation_count, self._counts)

    @built_once
    def narrow(self) -> Ids:
        """Each relation or its inverse, whichever has fewer answers to a query."""
        if "narrow" in self._counts:
            return self._counts["narrow"]
        heads, tails = self.finder.role_sizes.reshape(2, -1)
        return np.arange(self.relation_count) + self.relation_count * (heads < tails)

    @built_once
    def constraints(self) -> Constraints:
        return Constraints(self.facts, self.entity_count, self.relation_count, self._types, self._mapped)

    @built_once
    def rules(self) -> PathRules:
        self._count_rules(map)
        return PathRules(self.finder, self._counts)

    def _count_rules(self, each: Map) -> None:
        if "rule_keys" not in self._counts:
            self._counts |= count_rules(self.finder, self.facts, np.random.default_rng(self._seed), each)

    @built_once
    def cooccurrence(self) -> RelationCooccurrence:
        if "role_keys" not in self._counts:
            self._counts |= count_cooccurrence(self.finder)
        return RelationCooccurrence(self.finder, self._counts)

    @built_once
    def traits(self) -> Traits:
        self._count_traits(map)
        return Traits(self.finder, self._counts)

    def _count_traits(self, each: Map) -> None:
        if "trait_bounds" not in self._counts:
            self._counts |= count_traits(self.finder, each)

    @built_once
    def overlap(self) -> Overlap:
        overlap = Overlap(self.finder, self._counts)
        if "overlap_paths" not in self._counts:
            self._counts["overlap_paths"] = choose_overlap_paths(overlap, self.facts)
        overlap.use(self._counts["overlap_paths"])
        return overlap

    def counts(self, each: Map = map) -> Arrays:
        """All that is slow to count, for a run to store."""
        self._count_rules(each)
        self._count_traits(each)
        list(each(partial(getattr, self), ("overlap", "cooccurrence")))
        index = self.finder.index() | self.overlap.index() if len(self.facts) >= _FACTS_TO_STORE_INDEX else {}
        return {**self._counts, **index, "longest": np.array(self.finder.longest), "narrow": self.narrow}

    def grown_to(self, facts: Facts) -> GraphStatistics:
        """From stored counts, for facts that include its own. If they add few, the rules are kept."""
        sizes, counts = (self.entity_count, self.relation_count), self._counts
        grown = GraphStatistics(sizes, facts, choices_in(counts), self._seed)
        if len(facts) <= _SLIGHT_GROWTH * len(self.facts):
            grown._counts |= {name: counts[name] for name in counts if name.startswith(_FREE_OF_INDEX)}
            grown._counts |= renumbered_traits(counts, self.known, grown.known)
        return grown


class ExtendedStatistics(GraphStatistics):
    """With more facts to find evidence in. How often each rule holds is not counted again."""

    def __init__(
        self, base: GraphStatistics, facts: Facts, entities: Vocabulary, described: Ids | None = None
    ) -> None:
        """`described` are new entities that have side information, and so need no facts."""
        super().__init__((len(entities), base.relation_count), base.facts, {})
        self._base, self.relation_sizes = base, base.relation_sizes
        self.known: ExtendedIndex = ExtendedIndex(base.known, facts, len(entities))
        self.constraints = base.constraints.extended(facts, entities, described)

    @built_once
    def finder(self) -> PathFinder:
        return ExtendedFinder(self._base.finder, self.known)

    @built_once
    def narrow(self) -> Ids:
        return self._base.narrow

    @built_once
    def rules(self) -> PathRules:
        return self._base.rules.extended(self.finder)

    @built_once
    def cooccurrence(self) -> RelationCooccurrence:
        return RelationCooccurrence(self.finder, self._base.counts())

    @built_once
    def traits(self) -> Traits:
        return ExtendedTraits(self._base.traits, self.finder, np.flatnonzero(self.constraints.new_entities))

    @built_once
    def overlap(self) -> Overlap:
        overlap = Overlap(self.finder, {}, self._base.overlap)
        overlap.paths = self._base.overlap.paths
        return overlap


def choices_in(counts: Arrays) -> Arrays:
    return {name: counts[name] for name in CHOICES if name in counts}
