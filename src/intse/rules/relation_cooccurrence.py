"""Which relations an entity could plausibly have, going by those that it has."""

from functools import cached_property

import numpy as np

from intse.graph.graph import Arrays, Ids
from intse.rules.arrays import Floats, KeyIndex, highest, sampled_ranges
from intse.rules.paths import PathFinder

PLAUSIBLE = 0.25
_ROLES_PER_ENTITY = 64


class Roles:
    """A role is a relation or its inverse. For any two, this holds the share of one that has the other."""

    def __init__(self, finder: PathFinder, arrays: Arrays) -> None:
        self._known, self._span = finder.known, 2 * finder.relation_count
        self._index, self._shares = KeyIndex(arrays["role_keys"]), arrays["role_shares"]
        self.counts = np.bincount(self._known.entities, minlength=finder.entity_count)
        self._starts = np.cumsum(self.counts) - self.counts

    def plausibility(self, entities: Ids, relations: Ids) -> tuple[Floats, Floats]:
        """The highest and the mean share that each entity's other roles give to the one asked about."""
        rows, queries = sampled_ranges(self._starts[entities], self.counts[entities], _ROLES_PER_ENTITY)
        shares = self._index.values(
            relations[rows] * self._span + self._known.relations[queries], self._shares
        )
        others = np.bincount(rows, self._known.relations[queries] != relations[rows], len(entities))
        return highest(rows, shares, len(entities)), np.bincount(rows, shares, len(entities)) / np.maximum(
            others, 1
        )

    def plausible_entities(self, relation: int) -> Ids:
        """Those that have this role, or one that often comes with it."""
        within = slice(*np.searchsorted(self._index.keys, np.array([relation, relation + 1]) * self._span))
        telling = self._index.keys[within][self._shares[within] >= PLAUSIBLE] % self._span
        plausible = np.zeros(len(self.counts), bool)
        for role in (relation, *telling):
            plausible[self.holders[role]] = True
        return np.flatnonzero(plausible)

    @cached_property
    def holders(self) -> list[Ids]:
        """The entities that have each role."""
        roles = self._known.relations
        order = np.argsort(roles.astype(np.min_scalar_type(self._span)), kind="stable")  # a radix sort
        return np.split(self._known.entities[order], np.cumsum(np.bincount(roles, minlength=self._span))[:-1])


def count_roles(finder: PathFinder) -> Arrays:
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
