"""Relations that repeat or invert each other, and the facts that give each other away."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from intse.graph.graph import Facts, Ids

TWIN_SHARE = 0.5  # of the facts of each relation, that the other must repeat or mirror
MOST_COMPARED = 256  # facts between one pair of entities; bounds work that is quadratic in their number


@dataclass(frozen=True)
class TwinRelations:
    """Pairs of relations, one an array position. A symmetric relation is its own inverted twin."""

    codes: Ids  # sorted
    first: Ids
    second: Ids
    inverted: NDArray[np.bool_]
    shares: NDArray[np.float64]  # of the larger relation's facts


class Twins:
    """Finds, among distinct facts, those that join the same two entities through twin relations."""

    def __init__(self, facts: Facts, entity_count: int, relation_count: int) -> None:
        self._facts, self._relation_count = facts, relation_count
        heads, _, tails = facts.T
        pairs = np.minimum(heads, tails) * entity_count + np.maximum(heads, tails)
        # Most facts are alone between their two entities, and need no further look.
        order = np.argsort(pairs)
        repeated = np.diff(pairs[order]) == 0
        shared = np.sort(order[np.append(repeated, False) | np.insert(repeated, 0, False)])
        self._order = shared[np.argsort(pairs[shared], kind="stable")]  # the same on every processor
        self._pairs = pairs[self._order]
        self.relations = self._twin_relations()

    def _neighbours(self) -> Iterator[tuple[Ids, Ids, Ids]]:
        """In batches, every two facts between the same entities, and a code for their relations."""
        heads, relations, tails = self._facts.T
        places = np.arange(len(self._pairs))
        for distance in range(1, MOST_COMPARED):
            places = places[places + distance < len(self._pairs)]
            places = places[self._pairs[places] == self._pairs[places + distance]]
            if not len(places):
                return
            one, other = self._order[places], self._order[places + distance]
            low, high = np.sort([relations[one], relations[other]], axis=0)
            codes = 2 * (low * self._relation_count + high)
            for inverted, ends in enumerate((heads, tails)):  # self-loops match both ways
                match = heads[one] == ends[other]
                yield one[match], other[match], codes[match] + inverted

    def _twin_relations(self) -> TwinRelations:
        sizes = np.bincount(self._facts[:, 1], minlength=self._relation_count)
        tallies = [np.unique(codes, return_counts=True) for _, _, codes in self._neighbours()]
        all_codes, counts = np.concatenate([np.empty((2, 0), np.int64), *tallies], axis=1)
        codes, owners = np.unique(all_codes, return_inverse=True)
        first, second = np.divmod(codes // 2, self._relation_count)
        matched = np.bincount(owners, counts) * np.where(first == second, 2, 1)
        shares = matched / np.maximum(sizes[first], sizes[second])
        twin = shares >= TWIN_SHARE
        return TwinRelations(codes[twin], first[twin], second[twin], codes[twin] % 2 == 1, shares[twin])

    def links(self, *, every_mirror: bool = False) -> tuple[Ids, Ids, Ids]:
        """Pairs of twin facts by row, and the position in `relations` of each pair's relations.

        With `every_mirror`, a fact and its reverse are a pair even where their relation is seldom
        symmetric, and the position means nothing.
        """
        batches = [np.empty((3, 0), np.int64)]
        for one, other, codes in self._neighbours():
            linked = np.isin(codes, self.relations.codes)
            if every_mirror:
                linked |= self._facts[one, 1] == self._facts[other, 1]
            positions = np.searchsorted(self.relations.codes, codes[linked])
            batches.append(np.stack([one[linked], other[linked], positions]))
        one, other, positions = np.concatenate(batches, axis=1)
        return one, other, positions

    def groups(self) -> Ids:
        """For each fact, the first row among those that it is linked to, directly or through others."""
        one, other, _ = self.links(every_mirror=True)
        groups = np.arange(len(self._facts))
        while (apart := groups[one] != groups[other]).any():
            for rows, partners in ((one[apart], other[apart]), (other[apart], one[apart])):
                np.minimum.at(groups, rows, groups[partners])
        return groups
