"""Limiting answers to the entities of one type."""

from typing import Any

from intse.answers.prediction import Predictor
from intse.errors import IntseError
from intse.io.reading import read_labels_of_type


def labels_of_type(
    predictor: Predictor, kind: str | None, table: Any, column: str | int | None, among: list[str] | None
) -> list[str]:
    """By a `table` of labels and their types, or else by the run's own types."""
    entities = predictor.graph.entities
    if table is None and entities.types:
        by_label = {**entities.types, **predictor.types_of_new_entities()}
        table = [(label, own) for label, kinds in by_label.items() for own in kinds]
    if kind is None or table is None:
        raise IntseError("Give both --type and --types, a file with rows of a label and its type.")
    typed = read_labels_of_type(table, kind, type_column=column, labels=entities.labels)
    ids = set(entities.find(typed).tolist()) - {-1}
    if among is not None:
        ids &= set(map(entities.id_of, among))
    if not ids:
        raise IntseError(f"No {'candidate' if among else 'entity of this graph'} has the type {kind!r:.80}.")
    return [entities.labels[entity] for entity in ids]
