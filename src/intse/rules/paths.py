"""Short paths through the known facts, none of which visits an entity twice.

A step is a relation or its inverse. A path's type is its steps, coded as the digits of one integer.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from intse.graph.answers import AnswerIndex, concatenated_ranges
from intse.graph.graph import Facts, Ids
from intse.rules.arrays import (
    Floats,
    KeyIndex,
    SparseRows,
    pair_keys,
    places_in_runs,
    runs,
    sampled_ranges,
    scrambled,
)

HUB = 100  # links; paths of three steps or more go round entities that have more
_MOST_ANSWERS_SUMMED = 1000
_MOST_DETOURS = 8_000_000
_DETOURS_PER_ENTITY = {4: 80, 3: 200}  # the most at which paths of each length stay few enough to list


class Walks:
    """Every walk of one length, sorted by its first entity and then its last."""

    def __init__(self, entities: Ids, codes: Ids, codes_back: Ids, entity_count: int) -> None:
        self.entities, self.codes, self.codes_back = entities, codes, codes_back
        self.length = len(entities) - 1
        self.counts = np.bincount(entities[0], minlength=entity_count)
        self.starts = np.cumsum(self.counts) - self.counts
        ends = pair_keys(entities[0], entities[-1])
        self.pair_starts, self.pair_counts = runs(ends)
        self.pairs = KeyIndex(ends[self.pair_starts])


@dataclass(frozen=True)
class Paths:
    """Paths of one length, in the order of the facts that they join. Each reads from head to tail."""

    rows: Ids
    codes: Ids
    inner: Ids  # (length - 1, paths): the entities on the way


class PathFinder:
    """A query is given by its place in `known`, and a link by its place in `known.answers`."""

    def __init__(self, known: AnswerIndex, relation_count: int, longest: int = 0) -> None:
        """With no `longest`, paths are as long as this graph can afford."""
        self.known, self.entity_count, self.relation_count = known, known.entity_count, relation_count
        self._base = 2 * relation_count + 1
        self._queries = KeyIndex(known.entities * self._base + known.relations)
        # A role is a relation or its inverse. This is how many entities have each.
        self.role_sizes = np.bincount(known.relations, minlength=2 * relation_count)
        self._links = self._one_step_walks(known)
        self.degrees = self._links.counts
        self.longest = longest or self._affordable_length()

    def find_queries(self, entities: Ids, steps: Ids) -> tuple[Ids, Ids]:
        """Which of these queries have a known answer, and their places. A step of -1 has none."""
        return self._queries.find(entities * self._base + steps)

    def find_links(self, queries: Ids, answers: Ids) -> tuple[Ids, Ids]:
        """Which of these entities answer their query, and the places of those links."""
        return self._link_index.find(pair_keys(queries, answers))

    def answer_counts(self, entities: Ids, steps: Ids) -> Ids:
        return self._queries.values(entities * self._base + steps, self.known.counts)

    def summed_answers(
        self,
        rows: Ids,
        queries: Ids,
        weights: Floats,
        row_count: int,
        link_weights: Callable[[Ids], Floats] | None = None,
        *,
        exact: bool = False,
    ) -> SparseRows:
        """(rows, entities): for each row, the weighted sum of its queries' answers.

        Unless `exact`, a query with very many answers is left out: it costs much, and singles none out.
        """
        from scipy import sparse

        known = self.known
        kept = exact | (known.counts[queries] <= _MOST_ANSWERS_SUMMED)
        used, columns = np.unique(queries[kept], return_inverse=True)
        _, links = concatenated_ranges(known.starts[used], known.counts[used])
        values = link_weights(links) if link_weights else np.ones(len(links), np.float32)
        bounds = np.append(0, np.cumsum(known.counts[used]))
        answers = sparse.csr_array(
            (values, known.answers.take(links), bounds), (len(used), self.entity_count)
        )
        return sparse.csr_array((weights[kept], (rows[kept], columns)), (row_count, len(used))) @ answers

    @cached_property
    def log_degrees(self) -> Floats:
        return np.log1p(self.degrees, dtype=np.float32)

    @cached_property
    def _link_index(self) -> KeyIndex:
        queries = np.repeat(np.arange(len(self.known)), self.known.counts)
        return KeyIndex(pair_keys(queries, self.known.answers))

    def inverse(self, steps: Ids) -> Ids:
        return (steps + self.relation_count) % (2 * self.relation_count)

    def steps(self, codes: Ids) -> Ids:
        """(codes, longest) steps, with -1 after a path's end."""
        return codes[:, None] // self._base ** np.arange(self.longest) % self._base - 1

    def codes(self, steps: Ids) -> Ids:
        """Of (paths, length) steps."""
        return (steps + 1) @ self._base ** np.arange(steps.shape[1])

    def backwards(self, steps: Ids) -> Ids:
        """The same paths, walked from the other end."""
        places = (steps >= 0).sum(1, keepdims=True) - 1 - np.arange(self.longest)
        return np.where(places >= 0, self.inverse(np.take_along_axis(steps, places, 1)), -1)

    def direct(self, facts: Facts) -> Paths:
        """The paths of one step from each head to its tail."""
        return self._direct(self._links, facts)

    def _direct(self, links: Walks, facts: Facts) -> Paths:
        rows, pairs = links.pairs.find(pair_keys(facts[:, 0], facts[:, 2]))
        owners, places = concatenated_ranges(links.pair_starts[pairs], links.pair_counts[pairs])
        return Paths(rows[owners], links.codes[places], np.empty((0, len(places)), np.int64))

    def between(self, facts: Facts, most: int) -> Iterator[Paths]:
        """For each length in turn, the paths from each head to its tail: all, or about `most` of them."""
        yield self.direct(facts)
        yield self.two_steps_between(facts, most)
        if self.longest >= 3:
            yield self._joined(self._detours, self._links, facts, most)
        if self.longest >= 4:
            yield self._joined(self._detours, self._detours, facts, most)

    def two_steps_between(self, facts: Facts, most: int) -> Paths:
        return self._joined(self._links, self._links, facts, most)

    def _joined(self, first: Walks, second: Walks, facts: Facts, most: int) -> Paths:
        """The paths made of a walk from each end of a fact."""
        far, near = self._far_and_near(facts)
        rows, left, right = self._meetings(first, second, far, near, most)
        inner = np.concatenate([first.entities[1:].take(left, 1), second.entities[-2:0:-1].take(right, 1)])
        if len(inner) > 1:
            simple = (inner[0] != near[rows]) & (inner[-1] != far[rows]) & (inner[0] != inner[-1])
            simple &= self.degrees[inner[1]] <= HUB
            rows, left, right, inner = rows[simple], left[simple], right[simple], inner[:, simple]
        onwards = first.codes[left] + self._base**first.length * second.codes_back[right]
        back = second.codes[right] + self._base**second.length * first.codes_back[left]
        turned = (far != facts[:, 0])[rows]
        return Paths(rows, np.where(turned, back, onwards), np.where(turned, inner[::-1], inner))

    def _far_and_near(self, facts: Facts) -> tuple[Ids, Ids]:
        """The search starts at the near end, which has fewer links, and looks the rest of the way up."""
        heads, tails = facts[:, 0], facts[:, 2]
        flipped = self.degrees[heads] < self.degrees[tails]
        return np.where(flipped, tails, heads), np.where(flipped, heads, tails)

    def _meetings(self, first: Walks, second: Walks, far: Ids, near: Ids, most: int) -> tuple[Ids, Ids, Ids]:
        """Rows, with a walk from `far` and a walk from `near` that end at the same entity."""
        rows, right = sampled_ranges(second.starts[near], second.counts[near] * (far != near), most)
        met, pairs = first.pairs.find(pair_keys(far.take(rows), second.entities[-1].take(right)))
        rows, right = rows[met], right[met]
        totals = np.bincount(rows, first.pair_counts[pairs], len(far))
        if totals.max(initial=0) > most:
            kept = places_in_runs(rows) % np.ceil(totals / most).astype(np.int64)[rows] == 0
            rows, right, pairs = rows[kept], right[kept], pairs[kept]
        owners, left = sampled_ranges(first.pair_starts[pairs], first.pair_counts[pairs], most)
        return rows[owners], left, right[owners]

    def follow(self, starts: Ids, steps: Ids, most: int) -> tuple[Ids, Ids, Floats]:
        """Where each start's steps lead, by at most `most` ways on from any entity and `most` squared in all.

        Gives distinct (row, end) pairs, and how many ends each stands for where some ways were not taken.
        """
        lengths = (steps >= 0).sum(1)
        rows, visited, weights = np.arange(len(starts)), starts[None], np.ones(len(starts))
        arrivals = []
        for depth in range(1, self.longest + 1):
            going, queries = self.find_queries(visited[-1], steps[rows, depth - 1])
            counts = self.known.counts[queries]
            ways = np.minimum(most, most**2 // np.bincount(rows[going])[rows[going]])
            # Walks that all took the same ways would soon only retrace their steps.
            phases = scrambled(places_in_runs(rows[going]) + depth * visited[-1, going], 8) / 256
            owners, places = sampled_ranges(self.known.starts[queries], counts, ways, phases)
            weights = (weights[going] * np.maximum(counts / ways, 1))[owners]
            going, ends = going[owners], self.known.answers[places]
            rows, visited = rows[going], visited.take(going, 1)
            new, left = (visited != ends).all(0), lengths[rows] - depth
            arrived = new & (left == 0)
            arrivals.append((rows[arrived] * self.entity_count + ends[arrived], weights[arrived]))
            on = np.flatnonzero(new & (left > 0))
            on = on[(lengths[rows[on]] == 2) | (self.degrees[ends[on]] <= HUB)]
            rows, visited, weights = rows[on], np.vstack([visited.take(on, 1), ends[on]]), weights[on]
        keys, weights = map(np.concatenate, zip(*arrivals, strict=True))
        order = np.argsort(keys, kind="stable")
        firsts, repeats = runs(keys[order])
        # An end that even the sample reaches twice suggests no others that it missed.
        weights = np.where(repeats > 1, 1, weights[order[firsts]])
        return *np.divmod(keys[order[firsts]], self.entity_count), weights

    def _affordable_length(self) -> int:
        degrees = self.degrees[self.degrees <= HUB]
        detours = int((degrees * (degrees - 1)).sum())
        for length, per_entity in _DETOURS_PER_ENTITY.items():
            codes_fit = self._base ** (length + 1) < 2**62
            if codes_fit and detours <= min(per_entity * len(degrees), _MOST_DETOURS):
                return length
        return 2

    def _one_step_walks(self, known: AnswerIndex) -> Walks:
        count, span = self.entity_count, 2 * self.relation_count
        # Sorting one integer that holds both ends and the step is far faster than an argsort.
        keys = np.repeat(known.entities * (count * span) + known.relations, known.counts)
        keys += known.answers * span
        keys = keys[keys // (count * span) != known.answers]
        keys.sort()
        ends = np.empty((2, len(keys)), np.int64)
        np.divmod(keys // span, count, ends[0], ends[1])
        keys %= span
        codes_back = (self.inverse(np.arange(span)) + 1)[keys]
        keys += 1
        return Walks(ends, keys, codes_back, count)

    @cached_property
    def _detours(self) -> Walks:
        return self._two_step_walks(self._links, self._links)

    def _two_step_walks(self, links: Walks, next_links: Walks) -> Walks:
        """Every walk that takes one of each, and goes round the hubs."""
        (starts, middles), ends = links.entities, next_links.entities[1]
        counts = np.where(self.degrees <= HUB, self.degrees, 0)
        first, second = concatenated_ranges(next_links.starts[middles], counts[middles])
        onwards = starts[first] != ends[second]
        first, second = first[onwards], second[onwards]
        order = np.argsort(pair_keys(starts[first], ends[second]), kind="stable")
        first, second = first[order], second[order]
        return Walks(
            np.stack([starts[first], middles[first], ends[second]]),
            links.codes[first] + self._base * next_links.codes[second],
            next_links.codes_back[second] + self._base * links.codes_back[first],
            self.entity_count,
        )
