"""The index of known answers, as sorted integer arrays."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from intse.graph.graph import Facts, Ids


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
        self._fact_keys = sorted_distinct(np.concatenate([forward, backward]))

    @cached_property
    def answers(self) -> Ids:
        return self._fact_keys % self.entity_count

    @cached_property
    def starts(self) -> Ids:
        return np.flatnonzero(is_first(self._fact_keys // self.entity_count))

    @cached_property
    def counts(self) -> Ids:
        return np.diff(self.starts, append=len(self._fact_keys))

    @cached_property
    def entities(self) -> Ids:
        return self._fact_keys[self.starts] // (self.entity_count * self._relation_span)

    @cached_property
    def relations(self) -> Ids:
        return self._fact_keys[self.starts] // self.entity_count % self._relation_span

    def __len__(self) -> int:
        """The number of distinct queries."""
        return len(self.starts)

    def inverse(self, relations: Ids) -> Ids:
        return (relations + self._relation_span // 2) % self._relation_span

    def _first_keys(self, entities: Ids, relations: Ids) -> Ids:
        return (entities * self._relation_span + relations) * self.entity_count

    def ranges(self, entities: Ids, relations: Ids) -> tuple[Ids, Ids]:
        """For any queries, where each one's `answers` start, and how many there are."""
        keys = self._first_keys(entities, relations)
        starts = np.searchsorted(self._fact_keys, keys)
        return starts, np.searchsorted(self._fact_keys, keys + self.entity_count) - starts

    def answers_at(self, queries: Ids) -> tuple[Ids, Ids]:
        """(row, answer) pairs for queries given by their place in this index; rows count the queries."""
        rows, places = concatenated_ranges(self.starts[queries], self.counts[queries])
        return rows, self.answers[places]

    def answers_to(self, entities: Ids, relations: Ids) -> tuple[Ids, Ids]:
        """(row, answer) pairs for any queries; one with no known answer has no pair."""
        rows, places = concatenated_ranges(*self.ranges(entities, relations))
        return rows, self._fact_keys[places] % self.entity_count

    def holds(self, facts: Facts) -> NDArray[np.bool_]:
        """Whether each fact, which may use an inverse relation, is known."""
        keys = self._first_keys(facts[:, 0], facts[:, 1]) + facts[:, 2]
        if not len(self._fact_keys):
            return np.zeros(len(keys), bool)
        return self._fact_keys[np.searchsorted(self._fact_keys[:-1], keys)] == keys

    def for_ranking(self, facts: Facts) -> "AnswerIndex":
        """Only the queries that these facts ask, from either end."""
        entities, relations, _ = both_directions(facts, self._relation_span // 2).T
        ranges = np.unique(np.stack(self.ranges(entities, relations)), axis=1)
        part = AnswerIndex(facts[:0], self.entity_count, self._relation_span // 2)
        part._fact_keys = self._fact_keys[concatenated_ranges(*ranges)[1]]
        return part


def is_first(keys: Ids) -> NDArray[np.bool_]:
    """Which of these sorted keys differ from the one before."""
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return first
