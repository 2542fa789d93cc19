"""The index of known answers, as sorted integer arrays."""

import numpy as np
from numpy.typing import NDArray

from intse.graph.graph import Facts, Ids


def both_directions(facts: Facts, relation_count: int) -> Facts:
    """The facts, then each again as (tail, relation + relation_count, head)."""
    return np.concatenate([facts, facts[:, ::-1] + np.array([0, relation_count, 0])])


def sorted_distinct(keys: Ids) -> Ids:
    """As `np.unique`, whose hashing is many times slower on large integer arrays."""
    keys = np.sort(keys)
    return keys[np.flatnonzero(np.diff(keys, prepend=-1))]


def concatenated_ranges(starts: Ids, counts: Ids) -> tuple[Ids, Ids]:
    """For ranges given by start and length: which range each item is in, and the item."""
    owners = np.repeat(np.arange(len(starts)), counts)
    return owners, np.arange(len(owners)) + (starts - (np.cumsum(counts) - counts))[owners]


class AnswerIndex:
    """For each distinct query (entity, relation), inverse relations included, the entities that answer it."""

    def __init__(self, facts: Facts, entity_count: int, relation_count: int) -> None:
        self.entity_count = entity_count
        self._relation_span = 2 * relation_count
        heads, relations, tails = facts.T
        forward = self._query_keys(heads, relations) * entity_count + tails
        backward = self._query_keys(tails, relations + relation_count) * entity_count + heads
        self._fact_keys = sorted_distinct(np.concatenate([forward, backward]))
        keys, self.answers = np.divmod(self._fact_keys, entity_count)
        self.starts = np.flatnonzero(np.diff(keys, prepend=-1))
        self.counts = np.diff(self.starts, append=len(keys))
        self._keys = keys[self.starts]
        self.entities, self.relations = np.divmod(self._keys, self._relation_span)

    def __len__(self) -> int:
        """The number of distinct queries."""
        return len(self._keys)

    def _query_keys(self, entities: Ids, relations: Ids) -> Ids:
        return entities * self._relation_span + relations

    def inverse(self, relations: Ids) -> Ids:
        return (relations + self._relation_span // 2) % self._relation_span

    def places(self, entities: Ids, relations: Ids) -> Ids:
        """Where in this index each query is. All must have an answer."""
        return np.searchsorted(self._keys, self._query_keys(entities, relations))

    def answers_at(self, queries: Ids) -> tuple[Ids, Ids]:
        """(row, answer) pairs for queries given by their place in this index; rows count the queries."""
        rows, places = concatenated_ranges(self.starts[queries], self.counts[queries])
        return rows, self.answers[places]

    def answers_to(self, entities: Ids, relations: Ids) -> tuple[Ids, Ids]:
        """(row, answer) pairs for any queries; one with no known answer has no pair."""
        keys = self._query_keys(entities, relations)
        first, past = np.searchsorted(self._keys, keys), np.searchsorted(self._keys, keys, side="right")
        known = np.flatnonzero(past > first)
        rows, answers = self.answers_at(first[known])
        return known[rows], answers

    def holds(self, facts: Facts) -> NDArray[np.bool_]:
        """Whether each fact, which may use an inverse relation, is known."""
        keys = self._query_keys(facts[:, 0], facts[:, 1]) * self.entity_count + facts[:, 2]
        return np.searchsorted(self._fact_keys, keys, side="right") > np.searchsorted(self._fact_keys, keys)
