"""Which relations an entity could plausibly have, going by those that it has."""

from functools import cached_property

import numpy as np

from intse.graph.graph import Arrays, Ids
from intse.rules.arrays import Flags, Floats, highest
from intse.rules.compiling import FACTS, loop
from intse.rules.lists import Lists, place_of, spread
from intse.rules.paths import PathFinder

PLAUSIBLE = 0.25
_ROLES_PER_ENTITY = 64


class RelationCooccurrence:
    """A role is a relation or its inverse. For any two, this holds the share of one that has the other."""

    def __init__(self, finder: PathFinder, arrays: Arrays) -> None:
        self._finder, self._known, self._span = finder, finder.known, 2 * finder.relation_count
        self._given = Lists.of(*np.divmod(arrays["role_keys"], self._span), self._span)  # by the role asked
        self._shares, self._roles = arrays["role_shares"], finder.links.roles
        self.counts = self._roles.counts

    def plausibility(self, entities: Ids, relations: Ids) -> tuple[Floats, Floats]:
        """The highest and the mean share that each entity's other roles give to the one asked about."""
        best, means = np.zeros((2, len(entities)), np.float32)
        _weigh_roles(entities, relations, self._roles, self._given, self._shares, best, means)
        return best, means

    def chance_of_more(self, relations: Ids, answer_counts: Ids) -> Floats:
        """Of a relation's queries with at least so many answers, the share that have more."""
        bounds, chances = self._chances_of_more
        return chances[np.minimum(bounds[relations] + answer_counts, bounds[relations + 1] - 1)]

    @cached_property
    def _chances_of_more(self) -> tuple[Ids, Floats]:
        """For each role, from no answers up to one more than any of its queries has."""
        roles, counts = self._known.relations, self._known.counts
        sizes = highest(roles, counts, self._span) + 2
        bounds = np.append(0, np.cumsum(sizes))
        exactly = np.bincount(bounds[roles] + counts, minlength=bounds[-1])
        more = np.repeat(np.cumsum(self._finder.role_sizes), sizes) - np.cumsum(exactly)
        return bounds, (more + 0.5) / (more + exactly + 1)

    def plausible_entities(self, relation: int) -> Flags:
        """Those that have this role, or one that often comes with it."""
        start = self._given.starts[relation]
        within = slice(start, start + self._given.counts[relation])
        telling = self._given.items[within][self._shares[within] >= PLAUSIBLE]
        plausible = np.zeros(len(self.counts), bool)
        for role in (relation, *telling):
            plausible[self._known.entities[self._finder.queries_of(role)]] = True
        return plausible


@loop(2 * FACTS)
def _weigh_roles(
    entities: Ids, relations: Ids, roles: Lists, given: Lists, shares: Floats, best: Floats, means: Floats
) -> None:
    for row in range(len(entities)):
        entity, asked = entities[row], relations[row]
        if row and entity == entities[row - 1] and asked == relations[row - 1]:
            best[row], means[row] = best[row - 1], means[row - 1]
            continue
        taken, others = min(roles.counts[entity], _ROLES_PER_ENTITY), 0
        for place in range(taken):
            role = roles.items[roles.starts[entity] + spread(place, roles.counts[entity], taken)]
            others += int(role != asked)
            pair = place_of(given, asked, role)
            if pair >= 0:
                best[row] = max(best[row], shares[pair])
                means[row] += shares[pair]
        if others:
            means[row] /= np.float32(others)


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
