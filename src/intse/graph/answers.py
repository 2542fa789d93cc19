"""The index of known answers, as sorted integer arrays."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from intse.graph.graph import Facts, Ids, no_facts


def both_directions(facts: Facts, relation_count: int) -> Facts:
    """The facts, then each again as (tail, relation + relation_count, head)."""
    return np.concatenate([facts, facts[:, ::-1] + np.array([0, relation_count, 0])])


def as_facts(entities: Ids, relations: Ids, answers: Ids, relation_count: int) -> Facts:
    """Answers to queries, some on inverse relations, as facts in their stored direction."""
    inverse = relations >= relation_count
    heads, tails = np.where(inverse, answers, entities), np.where(inverse, entities, answers)
    return np.stack([heads, relations % relation_count, tails], 1)


def sorted_distinct(keys: Ids) -> Ids:
    """As `np.unique`, whose hashing is many times slower on large integer arrays."""
    keys = np.sort(keys)
    return keys[is_first(keys)]


def concatenated_ranges(starts: Ids, counts: Ids) -> tuple[Ids, Ids]:
    """For ranges given by start and length: which range each item is in, and the item."""
    owners = np.repeat(np.arange(len(starts)), counts)
    return owners, np.arange(len(owners)) + (starts - (np.cumsum(counts) - counts))[owners]


class AnswerIndex:
    """For each distinct query (entity, relation), inverse relations included, the entities that answer it.

    Filtering needs one sorted key for each fact and direction. The list of queries is built only if used.
    """

    def __init__(self, facts: Facts, entity_count: int, relation_count: int) -> None:
        self.entity_count = entity_count
        self._relation_span = span = 2 * relation_count
        forward = facts @ np.array([span * entity_count, entity_count, 1])
        backward = facts @ np.array([1, entity_count, span * entity_count]) + relation_count * entity_count
        # Facts are usually in order already. A stable sort sees that, and only merges sorted runs.
        forward.sort(kind="stable")
        backward.sort()
        keys = np.concatenate([forward, backward])
        keys.sort(kind="stable")
        firsts = is_first(keys)
        self.keys = keys if firsts.all() else keys[firsts]

    @staticmethod
    def of_keys(keys: Ids, entity_count: int, relation_count: int) -> AnswerIndex:
        index = AnswerIndex(no_facts(), entity_count, relation_count)
        index.keys = keys
        return index

    @cached_property
    def answers(self) -> Ids:
        return self.keys % self.entity_count

    @cached_property
    def starts(self) -> Ids:
        return np.flatnonzero(is_first(self.keys // self.entity_count))

    @cached_property
    def counts(self) -> Ids:
        return np.diff(self.starts, append=len(self.keys))

    @cached_property
    def entities(self) -> Ids:
        return self.keys[self.starts] // (self.entity_count * self._relation_span)

    @cached_property
    def relations(self) -> Ids:
        return self.keys[self.starts] // self.entity_count % self._relation_span

    def __len__(self) -> int:
        """The number of distinct queries."""
        return len(self.starts)

    def inverse(self, relations: Ids) -> Ids:
        return (relations + self._relation_span // 2) % self._relation_span

    def _first_keys(self, entities: Ids, relations: Ids | int) -> Ids:
        return (entities * self._relation_span + relations) * self.entity_count

    def ranges(self, entities: Ids, relations: Ids) -> tuple[Ids, Ids]:
        """For any queries, where each one's `answers` start, and how many there are."""
        keys = self._first_keys(entities, relations)
        starts = np.searchsorted(self.keys, keys)
        return starts, np.searchsorted(self.keys, keys + self.entity_count) - starts

    def queries_at(self, places: Ids) -> Ids:
        """For places among the `answers`, those of their queries."""
        return np.searchsorted(self.starts, places, "right") - 1

    def answers_at(self, queries: Ids) -> tuple[Ids, Ids]:
        """(row, answer) pairs for queries given by their place in this index; rows count the queries."""
        rows, places = concatenated_ranges(self.starts[queries], self.counts[queries])
        return rows, self.answers[places]

    def answers_to(self, entities: Ids, relations: Ids) -> tuple[Ids, Ids]:
        """(row, answer) pairs for any queries; one with no known answer has no pair."""
        rows, places = concatenated_ranges(*self.ranges(entities, relations))
        return rows, self.keys[places] % self.entity_count

    def holds(self, facts: Facts) -> NDArray[np.bool_]:
        """Whether each fact, which may use an inverse relation, is known."""
        keys = self._first_keys(facts[:, 0], facts[:, 1]) + facts[:, 2]
        if not len(self.keys):
            return np.zeros(len(keys), bool)
        return self.keys[np.searchsorted(self.keys[:-1], keys)] == keys

    def for_ranking(self, facts: Facts) -> AnswerIndex:
        """Only the queries that these facts ask, from either end."""
        entities, relations, _ = both_directions(facts, self._relation_span // 2).T
        ranges = np.unique(np.stack(self.ranges(entities, relations)), axis=1)
        return self._of_keys(self.keys[concatenated_ranges(*ranges)[1]])

    def leaving(self, entities: Ids) -> AnswerIndex:
        """Only the queries of these sorted entities."""
        starts, stops = (np.searchsorted(self.keys, self._first_keys(entities + n, 0)) for n in (0, 1))
        return self._of_keys(self.keys[concatenated_ranges(starts, stops - starts)[1]])

    def _of_keys(self, keys: Ids) -> AnswerIndex:
        return self.of_keys(keys, self.entity_count, self._relation_span // 2)


class ExtendedIndex(AnswerIndex):
    """An index with some more facts, which may name more entities. Nothing of the `base` is sorted again.

    Queries keep their places, by which stored counts refer to them, and new ones come last. The answers of
    an entity that has a new fact are all listed again, after the base's.
    """

    def __init__(self, base: AnswerIndex, facts: Facts, entity_count: int) -> None:
        self.base, self.entity_count, self._relation_span = base, entity_count, base._relation_span
        self._added = AnswerIndex(facts[~self._base_holds(facts)], entity_count, self._relation_span // 2)

    def holds(self, facts: Facts) -> NDArray[np.bool_]:
        return self._base_holds(facts) | self._added.holds(facts)

    def _base_holds(self, facts: Facts) -> NDArray[np.bool_]:
        return self.base.holds(facts) & (facts[:, 2] < self.base.entity_count)

    def ranges(self, entities: Ids, relations: Ids) -> tuple[Ids, Ids]:
        starts, counts = self.base.ranges(entities, relations)
        new_starts, new_counts = self.changed.ranges(entities, relations)
        return np.where(new_counts > 0, len(self.base.answers) + new_starts, starts), np.maximum(
            counts, new_counts
        )

    def answers_to(self, entities: Ids, relations: Ids) -> tuple[Ids, Ids]:
        rows, answers = np.hstack([part.answers_to(entities, relations) for part in (self.base, self._added)])
        return rows, answers

    def leaving(self, entities: Ids) -> AnswerIndex:
        queries, answers = np.divmod(self.base.leaving(entities).keys, self.base.entity_count)
        keys = np.append(queries * self.entity_count + answers, self._added.leaving(entities).keys)
        return self._of_keys(np.sort(keys, kind="stable"))

    @cached_property
    def changed(self) -> AnswerIndex:
        """Every query of the entities that have a new fact."""
        return self.leaving(sorted_distinct(self._added.entities))

    @cached_property
    def changed_queries(self) -> Ids:
        """Their places in this index."""
        starts, counts = self.base.ranges(self.changed.entities, self.changed.relations)
        is_new = counts == 0
        return np.where(
            is_new, len(self.base) + np.cumsum(is_new) - 1, np.searchsorted(self.base.starts, starts)
        )

    @cached_property
    def answers(self) -> Ids:
        return np.append(self.base.answers, self.changed.answers)

    @cached_property
    def starts(self) -> Ids:
        return self._by_query(self.base.starts, len(self.base.answers) + self.changed.starts)

    @cached_property
    def counts(self) -> Ids:
        return self._by_query(self.base.counts, self.changed.counts)

    @cached_property
    def entities(self) -> Ids:
        return self._by_query(self.base.entities, self.changed.entities)

    @cached_property
    def relations(self) -> Ids:
        return self._by_query(self.base.relations, self.changed.relations)

    def _by_query(self, of_base: Ids, of_changed: Ids) -> Ids:
        values = np.append(of_base, of_changed[self.changed_queries >= len(of_base)])
        values[self.changed_queries] = of_changed
        return values


def is_first(keys: Ids) -> NDArray[np.bool_]:
    """Which of these sorted keys differ from the one before."""
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return first
