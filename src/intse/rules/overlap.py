"""Weighted overlap: how many neighbours two entities share, where a rare neighbour counts for more.

A gene and a disease overlap in their phenotypes. No single path through one phenotype makes a confident
rule, but fifty of them do. An entity's profile under a step is the vector of its neighbours, each weighted
by its inverse frequency, and the overlap of a two-step path is the cosine of the profiles at its two ends.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from intse.graph.answers import ExtendedIndex, concatenated_ranges
from intse.graph.graph import Facts, Ids
from intse.rules.arrays import (
    Floats,
    SparseRows,
    best_in_groups,
    blocks_of_work,
    padded,
    places_in_runs,
    totals,
)
from intse.rules.paths import PathFinder

PATHS_PER_RELATION = 3
_SAMPLED_FACTS = 100  # of each relation, to choose its paths by
_PATHS_PER_FACT = 256
_LEAST_FACTS = 2  # that a path type must join
_NEIGHBOURS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Shared:
    """For each pair of entities. A share is the part of one end's profile that the other has too."""

    counts: Floats
    cosines: Floats
    head_shares: Floats
    tail_shares: Floats


class Overlap:
    def __init__(self, finder: PathFinder, base: "Overlap | None" = None) -> None:
        """With a `base`, of a finder that extends its own. Rarities that the base knows stay as they are."""
        self.finder, known = finder, finder.known
        # What an entity weighs as the neighbour of those that answer its query.
        askers = finder.role_sizes[finder.inverse(known.relations)]
        self._rarities = np.log1p(askers / known.counts, dtype=np.float32)
        listed = known.changed if isinstance(known, ExtendedIndex) else known
        # Each of `known.answers` is a link. This is the query that asks for it from its other end.
        steps_back = np.repeat(finder.inverse(listed.relations), listed.counts)
        queries_back = finder.find_queries(listed.answers, steps_back)[1].astype(np.int32)
        if base:
            self._rarities[: len(base._rarities)] = base._rarities
        norms = np.sqrt(np.add.reduceat(self._rarities[queries_back] ** 2, listed.starts))
        self._queries_back: NDArray[np.int32] = (
            np.append(base._queries_back, queries_back) if base else queries_back
        )
        self._norms: Floats = padded(base._norms, len(known)) if base else norms
        if isinstance(known, ExtendedIndex):
            self._norms[known.changed_queries] = norms

    def use(self, paths: Ids) -> None:
        """(relations, paths, 2) steps from head to tail, best first, with -1 where a relation has fewer."""
        backwards = np.where(paths < 0, -1, self.finder.inverse(paths[..., ::-1]))
        self.paths = np.concatenate([paths, backwards])  # for the inverse relations too

    def between(self, heads: Ids, tails: Ids, steps: Ids) -> Shared:
        """The overlap of each pair under its own two steps."""
        pairs, head_queries, tail_queries = self._profiles(heads, tails, steps)
        counts = self.finder.known.counts
        sums = np.zeros((4, len(heads)), np.float32)
        work = np.minimum(counts[head_queries], counts[tail_queries])
        for block in blocks_of_work(work, _NEIGHBOURS_AT_ONCE):
            rows, head_links, tail_links = self._common_links(head_queries[block], tail_queries[block])
            of_head = self._weights(head_links) / self._norms[head_queries[block]][rows]
            of_tail = self._weights(tail_links) / self._norms[tail_queries[block]][rows]
            for total, values in zip(sums, (None, of_head * of_tail, of_head**2, of_tail**2), strict=True):
                total[pairs[block]] = np.bincount(rows, values, len(work[block]))
        return Shared(*sums)

    def shared_neighbours(self, head: int, tail: int, steps: Ids) -> Ids:
        """Of one pair, the rarest first."""
        _, head_query, tail_query = self._profiles(np.array([head]), np.array([tail]), steps[None])
        _, head_links, tail_links = self._common_links(head_query, tail_query)
        order = np.argsort(-self._weights(head_links) * self._weights(tail_links), kind="stable")
        return self.finder.known.answers[head_links[order]]

    def answers(self, entities: Ids, relations: Ids) -> SparseRows:
        """(queries, entities): each entity's cosine, summed over the relation's paths, less those by hubs."""
        steps = self.paths[relations].reshape(-1, 2)
        rows, queries, weights = self._halfway(np.repeat(entities, PATHS_PER_RELATION), steps)
        rows //= PATHS_PER_RELATION
        return self.finder.summed_answers(rows, queries, weights, len(entities), self._arrivals)

    def cosines(self, entities: Ids, relations: Ids) -> SparseRows:
        """(queries, entities): exactly, along each relation's best path."""
        rows, queries, weights = self._halfway(entities, self.paths[relations, 0])
        return self.finder.summed_answers(rows, queries, weights, len(entities), self._arrivals, exact=True)

    def total_cosines(self, entities: Ids, steps: Ids) -> Floats:
        """The sum of each entity's cosines with all others, without listing them."""
        rows, queries, weights = self._halfway(entities, steps)
        return totals(rows, weights * self._arrival_totals[queries], len(entities))

    def _weights(self, links: Ids) -> Floats:
        return self._rarities.take(self._queries_back.take(links))

    def _arrivals(self, links: Ids) -> Floats:
        """A second step is divided by the norm of the profile where it arrives."""
        return 1 / self._norms.take(self._queries_back.take(links))

    @cached_property
    def _arrival_totals(self) -> Floats:
        return np.add.reduceat(1 / self._norms[self._queries_back], self.finder.known.starts)

    def _halfway(self, entities: Ids, steps: Ids) -> tuple[Ids, Ids, Floats]:
        """After each row's first step: the queries that take its second, and their weights."""
        known = self.finder.known
        rows, first_queries = self.finder.find_queries(entities, steps[:, 0])
        owners, links = concatenated_ranges(known.starts[first_queries], known.counts[first_queries])
        going_on, second_queries = self.finder.find_queries(known.answers[links], steps[rows[owners], 1])
        owners, links = owners[going_on], links[going_on]
        weights = self._weights(links) * self._rarities[second_queries] / self._norms[first_queries[owners]]
        return rows[owners], second_queries, weights

    def _profiles(self, heads: Ids, tails: Ids, steps: Ids) -> tuple[Ids, Ids, Ids]:
        """The pairs in which both ends have a profile, and the query that lists each profile."""
        pairs, head_queries = self.finder.find_queries(heads, steps[:, 0])
        both, tail_queries = self.finder.find_queries(tails[pairs], self.finder.inverse(steps[pairs, 1]))
        return pairs[both], head_queries[both], tail_queries

    def _common_links(self, head_queries: Ids, tail_queries: Ids) -> tuple[Ids, Ids, Ids]:
        """Rows, with the head's link and the tail's link to each neighbour that they share."""
        known = self.finder.known
        # The shorter profile is listed, and looked up in the longer.
        head_is_shorter = known.counts[head_queries] <= known.counts[tail_queries]
        shorter = np.where(head_is_shorter, head_queries, tail_queries)
        longer = np.where(head_is_shorter, tail_queries, head_queries)
        rows, listed = concatenated_ranges(known.starts[shorter], known.counts[shorter])
        common, found = self.finder.find_links(longer.take(rows), known.answers.take(listed))
        rows, listed = rows[common], listed[common]
        from_head = head_is_shorter[rows]
        return rows, np.where(from_head, listed, found), np.where(from_head, found, listed)


def choose_overlap_paths(overlap: Overlap, facts: Facts) -> Ids:
    """For each relation, the two-step paths whose overlap best singles out the tails of its own facts."""
    finder, relation_count = overlap.finder, overlap.finder.relation_count
    shuffled = np.random.default_rng(0).permutation(len(facts))
    by_relation = shuffled[np.argsort(facts[shuffled, 1], kind="stable")]
    sample = facts[by_relation[places_in_runs(facts[by_relation, 1]) < _SAMPLED_FACTS]]

    found = finder.two_steps_between(sample, _PATHS_PER_FACT)
    rows, codes = np.unique(np.stack([found.rows, found.codes]), axis=1)
    heads, relations, tails = sample[rows].T
    steps = finder.steps(codes)[:, :2]
    # How many times likelier than by chance a draw in proportion to overlap is to be the tail.
    shares = overlap.between(heads, tails, steps).cosines / overlap.total_cosines(heads, steps)
    lifts = shares * finder.role_sizes[finder.inverse(relations)]

    types, owners, hits = np.unique(
        codes * relation_count + relations, return_inverse=True, return_counts=True
    )
    merits = totals(owners, np.log1p(lifts), len(types))[hits >= _LEAST_FACTS]
    codes, relations = np.divmod(types[hits >= _LEAST_FACTS], relation_count)
    order, places = best_in_groups(relations, merits)
    best, places = order[places < PATHS_PER_RELATION], places[places < PATHS_PER_RELATION]
    paths = np.full((relation_count, PATHS_PER_RELATION, 2), -1)
    paths[relations[best], places] = finder.steps(codes[best])[:, :2]
    return paths
