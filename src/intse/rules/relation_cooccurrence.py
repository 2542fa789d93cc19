"""Which relations an entity could plausibly have, going by those that it has."""

from functools import cached_property

import numpy as np

from intse.graph.graph import Arrays, Ids
from intse.rules.arrays import Flags, Floats, KeyIndex, highest, sampled_ranges
from intse.rules.paths import PathFinder

PLAUSIBLE = 0.25
_ROLES_PER_ENTITY = 64


class RelationCooccurrence:
    """A role is a relation or its inverse. For any two, this holds the share of one that has the other."""

    def __init__(self, finder: PathFinder, arrays: Arrays) -> None:
        self._known, self._span = finder.known, 2 * finder.relation_count
        self._index, self._shares = KeyIndex(arrays["role_keys"]), arrays["role_shares"]
        self.counts = np.bincount(self._known.entities, minlength=finder.entity_count)
        self._starts = np.cumsum(self.counts) - self.counts
        # By entity. An extended index has its new queries last.
        keys = np.sort(self._known.entities * self._span + self._known.relations, kind="stable")
        self._roles = keys % self._span
        self._role_bounds = np.append(0, np.cumsum(finder.role_sizes))

    def plausibility(self, entities: Ids, relations: Ids) -> tuple[Floats, Floats]:
        """The highest and the mean share that each entity's other roles give to the one asked about."""
        rows, places = sampled_ranges(self._starts[entities], self.counts[entities], _ROLES_PER_ENTITY)
        shares = self._index.values(relations[rows] * self._span + self._roles[places], self._shares)
        others = np.bincount(rows, self._roles[places] != relations[rows], len(entities))
        totals = np.bincount(rows, shares, len(entities))
        return highest(rows, shares, len(entities)), totals / np.maximum(others, 1)

    def chance_of_more(self, relations: Ids, answer_counts: Ids) -> Floats:
        """Of a relation's queries with at least so many answers, the share that have more."""
        keys, span = self._counts_by_role, len(self.counts) + 1
        pairs, owners = np.unique(relations * span + answer_counts, return_inverse=True)
        ends = self._role_bounds[pairs // span + 1]
        as_many, more = ends - np.searchsorted(keys, pairs), ends - np.searchsorted(keys, pairs + 1)
        return ((more + 0.5) / (as_many + 1))[owners]

    @cached_property
    def _counts_by_role(self) -> Ids:
        return np.sort(self._known.relations * (len(self.counts) + 1) + self._known.counts)

    def plausible_entities(self, relation: int) -> Flags:
        """Those that have this role, or one that often comes with it."""
        within = slice(*np.searchsorted(self._index.keys, np.array([relation, relation + 1]) * self._span))
        telling = self._index.keys[within][self._shares[within] >= PLAUSIBLE] % self._span
        plausible = np.zeros(len(self.counts), bool)
        for role in (relation, *telling):
            plausible[self._known.entities[self.queries_of(role)]] = True
        return plausible

    def holder(self, roles: Ids, places: Ids) -> Ids:
        """The entity at each place among those that have a role."""
        return self._known.entities[self._by_role[self._role_bounds[roles] + places]]

    def queries_of(self, role: int) -> Ids:
        return self._by_role[self._role_bounds[role] : self._role_bounds[role + 1]]

    @cached_property
    def _by_role(self) -> Ids:
        roles = self._known.relations.astype(np.min_scalar_type(self._span))  # so that the sort is by radix
        return np.argsort(roles, kind="stable")


def count_cooccurrence(finder: PathFinder) -> Arrays:
    from scipy import sparse

    known, span = finder.known, 2 * finder.relation_count
    has = sparse.csr_array(
        (np.ones(len(known)), (known.entities, known.relations)), (finder.entity_count, span)
    )
    both = (has.T @ has).tocsr().sorted_indices().tocoo()
    differ = both.row != both.col
    asked, given = both.row[differ].astype(np.int64), both.col[differ]
    shares = both.data[differ] / (np.bincount(known.relations)[given] + 1)
    return {"role_keys": asked * span + given, "role_shares": shares.astype(np.float32)}
