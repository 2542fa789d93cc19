"""The types of entity that each relation takes, going by the facts."""

import copy
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from intse.graph.answers import both_directions
from intse.graph.graph import Facts, Ids, Vocabulary


class RelationTypes:
    """A relation takes each type that one of its answers has. An entity with no type may answer anything."""

    def __init__(self, entities: Vocabulary, facts: Facts, relation_count: int) -> None:
        # Entities with the same types form one group, so the table does not grow with the graph.
        self._groups: dict[tuple[str, ...], int] = {(): 0}
        self.group_of = self._grouped(entities.types.get(label, ()) for label in entities.labels)
        self._answered = np.zeros((2 * relation_count, 0))  # (relations and their inverses, groups)
        self._note(facts)

    def extended(self, entities: Vocabulary, new: Ids, facts: Facts) -> RelationTypes:
        """With more facts and entities. A `new` one with no type gets each that its facts leave possible."""
        grown = copy.copy(self)
        grown._groups = dict(self._groups)
        grown.group_of = np.append(self.group_of, np.zeros(len(entities) - len(self.group_of), np.int64))
        _, roles, answers = both_directions(facts, len(self._answered) // 2).T
        roles_of: dict[int, set[int]] = {entity: set() for entity in new.tolist()}
        for role, answer in zip(roles.tolist(), answers.tolist(), strict=True):
            roles_of.get(answer, set()).add(role)
        grown.group_of[new] = grown._grouped(
            entities.types.get(entities.labels[entity]) or self._suited_to(own)
            for entity, own in roles_of.items()
        )
        grown._note(facts)
        return grown

    def types_of(self, entities: Ids) -> list[tuple[str, ...]]:
        groups = list(self._groups)
        return [groups[group] for group in self.group_of[entities]]

    def _suited_to(self, roles: set[int]) -> tuple[str, ...]:
        """The types that most of these relations take."""
        votes = (self._taken[list(roles)] > 0).sum(0)
        return tuple(self._names[column] for column in np.flatnonzero(votes == max(votes.max(), 1)))

    def _grouped(self, types: Iterable[Iterable[str]]) -> Ids:
        return np.array([self._groups.setdefault(tuple(own), len(self._groups)) for own in types], np.int64)

    def _note(self, facts: Facts) -> None:
        """Work out what each relation takes, from these facts and any noted before."""
        from scipy import sparse

        groups = self._groups
        self._names = sorted(set().union(*groups))
        columns = {name: column for column, name in enumerate(self._names)}
        cells = [(row, columns[name]) for types, row in groups.items() for name in types]
        rows_and_columns = np.array(cells, np.int64).reshape(-1, 2).T
        has_type = sparse.csr_array((np.ones(len(cells)), rows_and_columns), (len(groups), len(columns)))

        _, relations, answers = both_directions(facts, len(self._answered) // 2).T
        self._answered = np.pad(self._answered, ((0, 0), (0, len(groups) - self._answered.shape[1])))
        self._answered[relations, self.group_of[answers]] = 1
        self._taken = taken = self._answered @ has_type
        self.takes = taken @ has_type.T > 0  # (relations and their inverses, groups)
        self.takes[:, 0] = True
        self.takes[~taken.any(1)] = True  # no typed answer has been seen, so nothing is ruled out

    def allows(self, relations: Ids, answers: Ids) -> NDArray[np.bool_]:
        """Whether each entity may answer its relation, which may be an inverse. The arguments broadcast."""
        return self.takes[relations, self.group_of[answers]]


def relation_types(entities: Vocabulary, facts: Facts, relation_count: int) -> RelationTypes | None:
    """None for a graph without types."""
    return RelationTypes(entities, facts, relation_count) if entities.types else None
