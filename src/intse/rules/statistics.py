"""The facts that a network trained on, indexed and counted."""

from functools import cached_property

import numpy as np

from intse.graph.answers import AnswerIndex
from intse.graph.graph import Arrays, Facts, Graph, Ids
from intse.rules.path_rules import Rules, count_rules
from intse.rules.paths import PathFinder
from intse.rules.relation_cooccurrence import Roles, count_roles
from intse.rules.traits import Traits, count_traits


class GraphStatistics:
    """`counted` holds the tallies that a run stores. Any that it lacks are counted when first needed."""

    def __init__(self, graph: Graph, facts: Facts, counted: Arrays, seed: int) -> None:
        self.facts, self.counted, self._seed = facts, dict(counted), seed
        self.entity_count, self.relation_count = graph.sizes
        self.known = AnswerIndex(facts, self.entity_count, self.relation_count)
        longest = int(counted["longest"]) if counted else None
        self.finder = PathFinder(self.known, self.relation_count, longest)
        self.relation_sizes = np.bincount(facts[:, 1], minlength=self.relation_count)
        self.role_sizes = np.bincount(self.known.relations, minlength=2 * self.relation_count)
        heads, tails = self.role_sizes.reshape(2, -1)
        # Each relation or its inverse, whichever has fewer answers to a query.
        self.narrow = counted.get(
            "narrow", np.arange(self.relation_count) + self.relation_count * (heads < tails)
        )

    @cached_property
    def rules(self) -> Rules:
        if "rule_keys" not in self.counted:
            self.counted |= count_rules(self.finder, self.facts, np.random.default_rng(self._seed))
        return Rules(self.finder, self.counted)

    @cached_property
    def roles(self) -> Roles:
        if "role_keys" not in self.counted:
            self.counted |= count_roles(self.finder)
        return Roles(self.finder, self.counted)

    @cached_property
    def traits(self) -> Traits:
        if "trait_bounds" not in self.counted:
            self.counted |= count_traits(self.finder)
        return Traits(self.finder, self.counted)

    def tallies(self) -> Arrays:
        """All that is slow to count, for a run to store."""
        _ = self.rules, self.roles, self.traits
        return {**self.counted, "longest": np.array(self.finder.longest), "narrow": self.narrow}

    def answer_counts(self, entities: Ids, relations: Ids) -> Ids:
        return self.finder.queries.values(self.finder.query_keys(entities, relations), self.known.counts)


def recounted(graph: Graph, counted: Arrays, seed: int) -> Arrays:
    """The tallies of every fact in the graph. The two choices that shape the re-ranker's input are kept."""
    return GraphStatistics(
        graph, graph.facts, {name: counted[name] for name in ("longest", "narrow")}, seed
    ).tallies()
