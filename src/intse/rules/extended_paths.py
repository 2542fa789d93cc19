"""Paths through the trained facts and some more, at a cost that goes with the few and not the many.

The walks from an entity near a new fact are listed again, and those from any other are looked up where they
were. So this finds just what a `PathFinder` of all the facts would, though its queries have other places.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from intse.graph.answers import ExtendedIndex
from intse.graph.graph import Facts, Ids
from intse.rules.arrays import Flags, KeyIndex, PatchedKeyIndex, padded, pair_keys
from intse.rules.paths import HUB, PathFinder, Paths, Walks


class ExtendedFinder(PathFinder):
    def __init__(self, base: PathFinder, known: ExtendedIndex) -> None:
        self.known: ExtendedIndex = known
        self.entity_count, self.relation_count = known.entity_count, base.relation_count
        self.longest, self._base, self._trained = base.longest, base._base, base
        changed = known.changed
        self._queries = PatchedKeyIndex(
            base._queries, changed.entities * self._base + changed.relations, known.changed_queries
        )
        self.role_sizes = np.bincount(known.relations, minlength=2 * self.relation_count)
        self._links = self._one_step_walks(changed)
        self._has_new_links = np.ones(self.entity_count, bool)
        self._has_new_links[: base.entity_count] = False
        self._has_new_links[changed.entities] = True
        self.degrees = np.where(
            self._has_new_links, self._links.counts, padded(base.degrees, self.entity_count)
        )

    def direct(self, facts: Facts) -> Paths:
        layers = self._layers(self._links, facts[:, 0])
        return _merged([(rows, self._direct(links, facts[rows])) for links, rows in layers])

    def _joined(self, first: Walks, second: Walks, facts: Facts, most: int) -> Paths:
        far, near = self._far_and_near(facts)
        found = []
        for from_far, some in self._layers(first, far):
            for from_near, rows in self._layers(second, near[some]):
                found.append((some[rows], super()._joined(from_far, from_near, facts[some[rows]], most)))
        return _merged(found)

    def _layers(self, walks: Walks, starts: Ids) -> Iterator[tuple[Walks, Ids]]:
        """The walks that were listed again and then the trained ones, each with the starts that it serves."""
        is_new = (self._has_new_links if walks.length == 1 else self._has_new_detours)[starts]
        yield walks, np.flatnonzero(is_new)
        if not is_new.all():
            yield (
                self._trained._links if walks.length == 1 else self._trained._detours,
                np.flatnonzero(~is_new),
            )

    @cached_property
    def _link_index(self) -> KeyIndex:
        known = self.known
        keys = pair_keys(np.repeat(known.changed_queries, known.changed.counts), known.changed.answers)
        return PatchedKeyIndex(
            self._trained._link_index, keys, len(known.base.answers) + np.arange(len(keys))
        )

    @cached_property
    def _has_new_detours(self) -> Flags:
        middles, neighbours = self._links.entities
        was_no_hub = padded(self._trained.degrees, self.entity_count) <= HUB
        flags = self._has_new_links.copy()
        flags[neighbours[was_no_hub[middles]]] = True
        return flags

    @cached_property
    def _detours(self) -> Walks:
        first = self._one_step_walks(self.known.leaving(np.flatnonzero(self._has_new_detours)))
        middles = np.unique(first.entities[1])
        second = self._one_step_walks(self.known.leaving(middles[self.degrees[middles] <= HUB]))
        return self._two_step_walks(first, second)


def _merged(parts: list[tuple[Ids, Paths]]) -> Paths:
    """From the paths of some of the facts each, with the rows of those facts."""
    rows = np.concatenate([some[paths.rows] for some, paths in parts])
    order = np.argsort(rows, kind="stable")
    codes, inner = (
        np.hstack([paths.codes for _, paths in parts]),
        np.hstack([paths.inner for _, paths in parts]),
    )
    return Paths(rows[order], codes[order], inner[:, order])
