"""One batch of training examples, on the host or on a device."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from intse.graph.answers import sorted_distinct
from intse.graph.graph import Ids

# The fields that have an item for each (query, candidate) pair, in order of query.
PAIRS = (("rows", "columns", "shares"), ("false_rows", "false_columns"))


@dataclass(frozen=True)
class Batch[Array: (np.ndarray, Tensor)]:
    entities: Array
    relations: Array
    answers: Array  # one for each query, for the losses that take whole facts
    weights: Array  # of each query in the loss; they add up to 1
    rows: Array  # with `columns`, the scores that belong to true answers
    columns: Array
    shares: Array  # of each such answer in its query's weight
    candidates: Array | None = None  # as `Model.forward` takes them
    chances: Array | None = None  # that each shared candidate had of being drawn
    false_rows: Array | None = None  # with `false_columns`, the scores that belong to known false facts
    false_columns: Array | None = None
    allowed: Array | None = (
        None  # (type rules, shared candidates): 1 where the rule takes the candidate, else 0
    )
    type_rules: Array | None = None  # each query's row of `allowed`
    penalty_scales: Array | None = (
        None  # (queries, 2): of the entity and the answer, as the penalty sees them
    )
    touched: Array | None = None  # the entities whose rows are updated, where no shared candidates say so

    @property
    def row_ids(self) -> Array | None:
        """The entities whose rows are copied out to learn on, if the whole table is not used."""
        return self.candidates if self.chances is not None else self.touched


def arrays_of[Array: (np.ndarray, Tensor)](batch: Batch[Array]) -> dict[str, Array]:
    return {name: array for name, array in vars(batch).items() if array is not None}


def touched_entities(batch: Batch[np.ndarray], entity_count: int) -> Ids:
    """Sorted. Shared candidates already include each query's entity and answer."""
    if batch.candidates is None:
        return np.arange(entity_count)
    if batch.candidates.ndim == 1:
        return batch.candidates
    return sorted_distinct(np.append(batch.entities, batch.candidates))


def part_of(batch: Batch[np.ndarray], queries: slice) -> Batch[np.ndarray]:
    """These queries, with the weights that they have in the whole batch."""
    by_query = ["entities", "relations", "answers", "weights", "type_rules", "penalty_scales"]
    if batch.candidates is not None and batch.candidates.ndim == 2:
        by_query.append("candidates")
    arrays = arrays_of(batch)
    part = {name: arrays[name][queries] for name in by_query if name in arrays}
    for rows, *others in PAIRS:
        if rows in arrays:
            pairs = slice(*np.searchsorted(arrays[rows], [queries.start, queries.stop]))
            part |= {rows: arrays[rows][pairs] - queries.start} | {
                name: arrays[name][pairs] for name in others
            }
    return replace(batch, **part)


def on_device(batch: Batch[np.ndarray], device: torch.device) -> Batch[Tensor]:
    def moved(array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array.astype(np.float32) if array.dtype.kind == "f" else array)
        if device.type == "cuda":
            return tensor.pin_memory().to(device, non_blocking=True)
        return tensor.to(device)

    return Batch(**{name: moved(array) for name, array in arrays_of(batch).items()})
