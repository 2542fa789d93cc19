"""Weighted overlap: how many neighbours two entities share, where a rare neighbour counts for more.

A gene and a disease overlap in their phenotypes. No single path through one phenotype makes a confident
rule, but fifty of them do. An entity's profile under a step is the vector of its neighbours, each weighted
by its inverse frequency, and the overlap of a two-step path is the cosine of the profiles at its two ends.
"""

from typing import NamedTuple

import numpy as np

from intse.graph.answers import ExtendedIndex, concatenated_ranges, sorted_distinct
from intse.graph.graph import Arrays, Facts, Ids
from intse.rules.arrays import (
    Floats,
    Integers,
    best_in_groups,
    find_sorted,
    grouped,
    padded,
    places_in_runs,
    totals,
)
from intse.rules.caching import built_once
from intse.rules.compiling import LOOK_UPS, loop
from intse.rules.lists import Lists, SparseRows, place_of
from intse.rules.paths import PathFinder

PATHS_PER_RELATION = 3
_SAMPLED_FACTS = 100  # of each relation, to choose its paths by
_PATHS_PER_FACT = 256
_LEAST_FACTS = 2  # that a path type must join


class Shared(NamedTuple):
    """For each pair of entities. A share is the part of one end's profile that the other has too."""

    counts: Floats
    cosines: Floats
    head_shares: Floats
    tail_shares: Floats


class Overlap:
    def __init__(self, finder: PathFinder, stored: Arrays, base: Overlap | None = None) -> None:
        """With a `base`, of a finder that extends its own. Rarities that the base knows stay as they are."""
        self.finder, known = finder, finder.known
        # What an entity weighs as the neighbour of those that answer its query.
        askers = np.roll(finder.role_sizes, finder.relation_count)[known.relations]
        self._rarities = np.log1p(askers / known.counts, dtype=np.float32)
        # Each of `known.answers` is a link. This is the query that asks for it from its other end.
        self._queries_back: Integers
        self._norms: Floats
        if base and isinstance(known, ExtendedIndex):
            self._rarities[: len(base._rarities)] = base._rarities
            steps_back = np.repeat(finder.inverse(known.changed.relations), known.changed.counts)
            changed_back = finder.queries(known.changed.answers, steps_back).astype(np.int32)
            self._queries_back = np.append(base._queries_back, changed_back)
            self._norms = padded(base._norms, len(known))
            self._norms[known.changed_queries] = self._profile_norms(changed_back, known.changed.starts)
        elif "queries_back" in stored:
            self._queries_back, self._norms = stored["queries_back"], stored["profile_norms"]
        else:
            # Sorted by their other ends, the links fall into the order of the queries again.
            keys = known.answers * (2 * finder.relation_count)
            keys += np.repeat(finder.inverse(known.relations), known.counts)
            self._queries_back = np.empty(len(keys), np.int32)
            self._queries_back[grouped(keys)[1]] = np.repeat(
                np.arange(len(known), dtype=np.int32), known.counts
            )
            self._norms = self._profile_norms(self._queries_back, known.starts)

    def index(self) -> Arrays:
        return {"queries_back": self._queries_back, "profile_norms": self._norms}

    def _profile_norms(self, queries_back: Integers, starts: Ids) -> Floats:
        return np.sqrt(np.add.reduceat(self._rarities[queries_back] ** 2, starts))

    def use(self, paths: Ids) -> None:
        """(relations, paths, 2) steps from head to tail, best first, with -1 where a relation has fewer."""
        backwards = np.where(paths < 0, -1, self.finder.inverse(paths[..., ::-1]))
        self.paths = np.concatenate([paths, backwards])  # for the inverse relations too

    def between(self, heads: Ids, tails: Ids, steps: Ids) -> Shared:
        """The overlap of each pair under its own two steps."""
        shared, answers = Shared(*np.zeros((4, len(heads)), np.float32)), self.finder.links.answers
        weights = self._queries_back, self._rarities, self._norms
        _intersect(*self._profiles(heads, tails, steps), answers, *weights, shared)
        return shared

    def shared_neighbours(self, head: int, tail: int, steps: Ids) -> Ids:
        """Of one pair, the rarest first."""
        known, queries = self.finder.known, self._profiles(np.array([head]), np.array([tail]), steps[None])
        of_head, of_tail = (
            concatenated_ranges(known.starts[query], known.counts[query] * (query >= 0))[1]
            for query in queries
        )
        in_both, places = find_sorted(known.answers[of_tail], known.answers[of_head])
        order = np.argsort(-self._weights(of_head[in_both]) * self._weights(of_tail[places]), kind="stable")
        return known.answers[of_head[in_both[order]]]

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

    @built_once
    def _arrivals(self) -> Floats:
        """For each link. A second step is divided by the norm of the profile where it arrives."""
        return (1 / self._norms).take(self._queries_back)

    @built_once
    def _arrival_totals(self) -> Floats:
        return np.add.reduceat(self._arrivals, self.finder.known.starts)

    def _halfway(self, entities: Ids, steps: Ids) -> tuple[Ids, Ids, Floats]:
        """After each row's first step: the queries that take its second, and their weights."""
        known = self.finder.known
        rows, first_queries = self.finder.find_queries(entities, steps[:, 0])
        owners, links = concatenated_ranges(known.starts[first_queries], known.counts[first_queries])
        going_on, second_queries = self.finder.find_queries(known.answers[links], steps[rows[owners], 1])
        owners, links = owners[going_on], links[going_on]
        weights = self._weights(links) * self._rarities[second_queries] / self._norms[first_queries[owners]]
        return rows[owners], second_queries, weights

    def _profiles(self, heads: Ids, tails: Ids, steps: Ids) -> tuple[Ids, Ids]:
        """The queries that list each head's profile and each tail's, or -1."""
        finder = self.finder
        return finder.queries(heads, steps[:, 0]), finder.queries(tails, finder.inverse(steps[:, 1]))


def _look_ups(heads: Ids, tails: Ids, answers: Lists, *_: object) -> int:
    return int(np.minimum(answers.counts[heads], answers.counts[tails])[(heads >= 0) & (tails >= 0)].sum())


@loop(LOOK_UPS, _look_ups)
def _intersect(
    heads: Ids,
    tails: Ids,
    answers: Lists,
    queries_back: Integers,
    rarities: Floats,
    norms: Floats,
    shared: Shared,
) -> None:
    for row in range(len(heads)):
        head, tail = heads[row], tails[row]
        if head < 0 or tail < 0:
            continue
        # The shorter profile is listed, and looked up in the longer.
        shorter, longer = (head, tail) if answers.counts[head] <= answers.counts[tail] else (tail, head)
        for listed in range(answers.starts[shorter], answers.starts[shorter] + answers.counts[shorter]):
            found = place_of(answers, longer, answers.items[listed])
            if found >= 0:
                head_link, tail_link = (listed, found) if shorter == head else (found, listed)
                of_head = rarities[queries_back[head_link]] / norms[head]
                of_tail = rarities[queries_back[tail_link]] / norms[tail]
                shared.counts[row] += 1
                shared.cosines[row] += of_head * of_tail
                shared.head_shares[row] += of_head * of_head
                shared.tail_shares[row] += of_tail * of_tail


def choose_overlap_paths(overlap: Overlap, facts: Facts) -> Ids:
    """For each relation, the two-step paths whose overlap best singles out the tails of its own facts."""
    finder, relation_count = overlap.finder, overlap.finder.relation_count
    shuffled = np.random.default_rng(0).permutation(len(facts))
    by_relation = shuffled[grouped(facts[shuffled, 1])[1]]
    sample = facts[by_relation[places_in_runs(facts[by_relation, 1]) < _SAMPLED_FACTS]]

    found = finder.two_steps_between(sample, _PATHS_PER_FACT)
    span = finder.code_base**2
    rows, codes = np.divmod(sorted_distinct(found.rows * span + found.codes), span)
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
