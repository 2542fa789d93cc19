"""The types of entity that each relation takes, going by the facts."""

import numpy as np
from numpy.typing import NDArray

from intse.graph.answers import both_directions
from intse.graph.graph import Facts, Ids, Vocabulary


class RelationTypes:
    """A relation takes each type that one of its answers has. An entity with no type may answer anything."""

    def __init__(self, entities: Vocabulary, facts: Facts, relation_count: int) -> None:
        from scipy import sparse

        # Entities with the same types form one group, so the table does not grow with the graph.
        groups: dict[tuple[str, ...], int] = {(): 0}
        own_types = (tuple(entities.types.get(label, ())) for label in entities.labels)
        self.group_of = np.array([groups.setdefault(types, len(groups)) for types in own_types])
        columns = {name: column for column, name in enumerate(set().union(*groups))}
        cells = [(row, columns[name]) for types, row in groups.items() for name in types]
        rows_and_columns = np.array(cells, np.int64).reshape(-1, 2).T
        has_type = sparse.csr_array((np.ones(len(cells)), rows_and_columns), (len(groups), len(columns)))

        _, relations, answers = both_directions(facts, relation_count).T
        answered = np.zeros((2 * relation_count, len(groups)))
        answered[relations, self.group_of[answers]] = 1
        taken = answered @ has_type
        self.takes = taken @ has_type.T > 0  # (relations and their inverses, groups)
        self.takes[:, 0] = True
        self.takes[~taken.any(1)] = True  # no typed answer has been seen, so nothing is ruled out

    def allows(self, relations: Ids, answers: Ids) -> NDArray[np.bool_]:
        """Whether each entity may answer its relation, which may be an inverse. The arguments broadcast."""
        return self.takes[relations, self.group_of[answers]]


def relation_types(entities: Vocabulary, facts: Facts, relation_count: int) -> RelationTypes | None:
    """None for a graph without types."""
    return RelationTypes(entities, facts, relation_count) if entities.types else None
