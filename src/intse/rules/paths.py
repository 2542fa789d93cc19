"""Short paths through the known facts, none of which visits an entity twice.

A step is a relation or its inverse. A path's type is its steps, coded as the digits of one integer.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from intse.graph.answers import AnswerIndex, ExtendedIndex
from intse.graph.graph import Arrays, Facts, Ids
from intse.rules.arrays import Flags, Floats
from intse.rules.caching import built_once
from intse.rules.compiling import LOOK_UPS, inlined, loop
from intse.rules.lists import Lists, SparseRows, place_of, summed_lists
from intse.rules.walks import Walks, direct_paths, joined_paths, one_step_walks, two_step_walks

HUB = 100  # links; paths of three steps or more go round entities that have more
_MOST_ANSWERS_SUMMED = 1000
_MOST_DETOURS = 8_000_000
_DETOURS_PER_ENTITY = {4: 80, 3: 200}  # the most at which paths of each length stay few enough to list


@dataclass(frozen=True)
class Paths:
    """Paths of one length, in the order of the facts that they join. Each reads from head to tail."""

    rows: Ids
    codes: Ids
    inner: Ids  # (length - 1, paths): the entities on the way


class Links(NamedTuple):
    """The index of known answers, as the loops read it. A role is a relation or its inverse."""

    roles: Lists  # of each entity
    queries: Ids  # that each of those roles makes
    answers: Lists  # to each query


@inlined
def query_of(links: Links, entity: int, step: int) -> int:
    place = place_of(links.roles, entity, step)
    return links.queries[place] if place >= 0 else -1


@loop(LOOK_UPS)
def _find_queries(entities: Ids, steps: Ids, links: Links, queries: Ids) -> None:
    for row in range(len(entities)):
        queries[row] = query_of(links, entities[row], steps[row])


class PathFinder:
    """A query is given by its place in `known`, and a link by its place in `known.answers`."""

    def __init__(self, known: AnswerIndex, relation_count: int, stored: Arrays) -> None:
        """`stored` may have the `longest` path, or else it is what this graph can afford, and the `index`."""
        self.known, self.entity_count, self.relation_count = known, known.entity_count, relation_count
        self.code_base = 2 * relation_count + 1
        self.role_sizes = np.bincount(known.relations, minlength=2 * relation_count)  # in entities
        self._stored = stored
        self.longest = int(stored.get("longest", 0)) or self._affordable_length()

    @built_once
    def links(self) -> Links:
        known = self.known
        roles = Lists.of(known.entities, known.relations, self.entity_count)
        return Links(roles, np.arange(len(known)), Lists(known.starts, known.counts, known.answers))

    @built_once
    def _steps(self) -> Walks:
        if "degrees" not in self._stored:
            return one_step_walks(self.known, self.relation_count)
        degrees, ends, steps = (self._stored[name] for name in ("degrees", "walk_ends", "walk_steps"))
        return Walks(Lists(np.cumsum(degrees) - degrees, degrees, ends), steps, ends[:0])

    def index(self) -> Arrays:
        """What takes longest to work out again."""
        walks = {
            "degrees": self.degrees,
            "walk_ends": self._steps.ends.items,
            "walk_steps": self._steps.steps,
        }
        return {"link_keys": self.known.keys, **walks}

    @built_once
    def _detours(self) -> Walks:
        return two_step_walks(self._steps, np.arange(self.entity_count), HUB)

    @property
    def degrees(self) -> Ids:
        return self._steps.ends.counts

    @built_once
    def log_degrees(self) -> Floats:
        return np.log1p(self.degrees, dtype=np.float32)

    def queries(self, entities: Ids, steps: Ids) -> Ids:
        """-1 for one with no known answer, or with a step of -1."""
        queries = np.empty(len(entities), np.int64)
        _find_queries(entities, steps, self.links, queries)
        return queries

    def find_queries(self, entities: Ids, steps: Ids) -> tuple[Ids, Ids]:
        """Which of these queries have a known answer, and their places."""
        queries = self.queries(entities, steps)
        rows = np.flatnonzero(queries >= 0)
        return rows, queries[rows]

    def queries_of(self, role: int) -> Ids:
        starts, counts, queries = self.by_role
        return queries[starts[role] : starts[role] + counts[role]]

    @built_once
    def by_role(self) -> Lists:
        """The queries of each role."""
        roles = self.known.relations.astype(
            np.min_scalar_type(self.code_base)
        )  # so that the sort is by radix
        return Lists(
            np.cumsum(self.role_sizes) - self.role_sizes, self.role_sizes, np.argsort(roles, kind="stable")
        )

    def holds(self, directed: Facts) -> Flags:
        """As `known.holds`, and faster for many."""
        return self.links.answers.places(self.queries(directed[:, 0], directed[:, 1]), directed[:, 2]) >= 0

    def answer_counts(self, entities: Ids, steps: Ids) -> Ids:
        queries = self.queries(entities, steps)
        return self.known.counts[queries] * (queries >= 0)

    def summed_answers(
        self,
        rows: Ids,
        queries: Ids,
        weights: Floats,
        row_count: int,
        link_weights: Floats | None = None,
        *,
        exact: bool = False,
    ) -> SparseRows:
        """(rows, entities): for each row, which are sorted, the weighted sum of its queries' answers.

        Unless `exact`, a query with very many answers is left out: it costs much, and singles none out.
        """
        kept, shape = (
            exact | (self.known.counts[queries] <= _MOST_ANSWERS_SUMMED),
            (row_count, self.entity_count),
        )
        return summed_lists(rows[kept], queries[kept], weights[kept], self.links.answers, link_weights, shape)

    def inverse(self, steps: Ids) -> Ids:
        return np.where(steps < self.relation_count, steps + self.relation_count, steps - self.relation_count)

    def steps(self, codes: Ids) -> Ids:
        """(codes, longest) steps, with -1 after a path's end."""
        return codes[:, None] // self.code_base ** np.arange(self.longest) % self.code_base - 1

    def codes(self, steps: Ids) -> Ids:
        """Of (paths, length) steps."""
        return (steps + 1) @ self.code_base ** np.arange(steps.shape[1])

    def backwards(self, steps: Ids) -> Ids:
        """The same paths, walked from the other end."""
        places = (steps >= 0).sum(1, keepdims=True) - 1 - np.arange(self.longest)
        return np.where(places >= 0, self.inverse(np.take_along_axis(steps, places, 1)), -1)

    def direct(self, facts: Facts) -> Paths:
        """The paths of one step from each head to its tail."""
        found = direct_paths(self._steps, facts)
        return Paths(found[0], found[1], found[2:])

    def between(self, facts: Facts, most: int) -> Iterator[Paths]:
        """For each length in turn, the paths from each head to its tail: all, or about `most` of them."""
        yield self.direct(facts)
        yield self.two_steps_between(facts, most)
        if self.longest >= 3:
            yield self._joined(self._detours, self._steps, facts, most)
        if self.longest >= 4:
            yield self._joined(self._detours, self._detours, facts, most)

    def two_steps_between(self, facts: Facts, most: int) -> Paths:
        return self._joined(self._steps, self._steps, facts, most)

    def _joined(self, first: Walks, second: Walks, facts: Facts, most: int) -> Paths:
        found = joined_paths(first, second, facts, self.degrees, self.relation_count, HUB, most)
        return Paths(found[0], found[1], found[2:])

    def _affordable_length(self) -> int:
        degrees = self.degrees[self.degrees <= HUB]
        detours = int((degrees * (degrees - 1)).sum())
        for length, per_entity in _DETOURS_PER_ENTITY.items():
            codes_fit = self.code_base ** (length + 1) < 2**62
            if codes_fit and detours <= min(per_entity * len(degrees), _MOST_DETOURS):
                return length
        return 2


class ExtendedFinder(PathFinder):
    """Finds what a finder of all the facts would. Only the walks near a new fact are listed again."""

    known: ExtendedIndex

    def __init__(self, base: PathFinder, known: ExtendedIndex) -> None:
        super().__init__(known, base.relation_count, {"longest": np.array(base.longest)})
        self._base = base
        self._has_new_links = np.arange(self.entity_count) >= base.entity_count
        self._has_new_links[known.changed.entities] = True

    @built_once
    def links(self) -> Links:
        known, base = self.known, self._base.links
        changed = Lists.of(known.changed.entities, known.changed.relations, self.entity_count)
        return Links(
            base.roles.replaced(self._has_new_links, changed),
            np.append(base.queries, known.changed_queries),
            Lists(known.starts, known.counts, known.answers),
        )

    @built_once
    def _steps(self) -> Walks:
        changed = one_step_walks(self.known.changed, self.relation_count)
        return self._base._steps.replaced(self._has_new_links, changed)

    @built_once
    def _detours(self) -> Walks:
        changed, was_hub = self.known.changed, np.flatnonzero(self._base.degrees > HUB)
        _, neighbours = changed.answers_at(np.flatnonzero(~np.isin(changed.entities, was_hub)))
        is_new = self._has_new_links.copy()
        is_new[neighbours] = True
        return self._base._detours.replaced(is_new, two_step_walks(self._steps, np.flatnonzero(is_new), HUB))
