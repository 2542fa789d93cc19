"""What a trained model has learnt: which entities are alike, and which channels its attention favours."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from intse.answers.prediction import check_top
from intse.errors import IntseError
from intse.evaluation.fact_scores import tail_scores
from intse.evaluation.scorer import Scorer
from intse.graph.graph import Graph, Ids
from intse.hardware import ordinary_torch
from intse.models import Model
from intse.rules.arrays import Flags

Values = NDArray[np.float32]

_QUERIES_FOR_EACH_RELATION = 64
_TINY = 1e-12


@dataclass(frozen=True)
class Neighbour:
    entity: str
    similarity: float  # the cosine of the two embeddings, from -1 to 1
    name: str | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Its fields, less the display name if there is none."""
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class Embeddings:
    labels: list[str] = field(repr=False)
    vectors: Values = field(repr=False)  # one row for each label

    def __getitem__(self, label: str) -> Values:
        return self.vectors[self._rows[label]]

    def __iter__(self) -> Iterator[Any]:
        """So that `labels, vectors = run.embeddings()` works."""
        return iter((self.labels, self.vectors))

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {label: row for row, label in enumerate(self.labels)}


def embeddings(model: Model, graph: Graph, trained: Flags) -> Embeddings:
    """A copy, of the entities that training saw."""
    labels = list(compress(graph.entities.labels, trained))
    return Embeddings(labels, model.entities.vectors().cpu().numpy()[trained])


@ordinary_torch()
def similar(model: Model, graph: Graph, trained: Flags, entity: str, top: int) -> list[Neighbour]:
    """The other entities whose embeddings point most nearly the same way, nearest first."""
    check_top(top)
    own = graph.entities.id_of(str(entity))
    if not trained[own]:
        raise IntseError(f"Training saw no fact about {entity!r:.80}, so it resembles nothing.")
    vectors = model.entities.vectors()
    lengths = vectors.norm(dim=1).clamp(min=_TINY)  # dividing afterwards spares a copy of the table
    cosines = (vectors @ vectors[own] / (lengths * lengths[own])).clamp(-1, 1)
    cosines[own] = -torch.inf
    cosines[torch.from_numpy(~trained)] = -torch.inf
    values, ids = cosines.topk(min(top, int(trained.sum()) - 1))
    labels = [graph.entities.labels[found] for found in ids.tolist()]
    return [
        Neighbour(label, value, graph.entities.names.get(label))
        for label, value in zip(labels, values.tolist(), strict=True)
    ]


@ordinary_torch()
def entity_map(model: Model, entities: Ids) -> Values:
    """(entities, 2): the first two principal components of these entities' directions."""
    vectors = F.normalize(model.entities.vectors().cpu()[torch.from_numpy(entities)])
    centred = vectors - vectors.mean(0)
    _, axes = torch.linalg.eigh(centred.T @ centred)
    return (centred @ axes[:, [-1, -2]]).numpy()


@ordinary_torch()
def mean_gates(model: Model, graph: Graph, relations: Ids) -> Values | None:
    """(relations, channels): the attention's gate, averaged over a sample of each relation's tail queries.

    None for a model with no gate, or one that is always open. Each relation must have a training fact.
    """
    gate = getattr(model, "gate", None)
    if gate is None:
        return None
    seen: list[Tensor] = []
    means, rng = [], np.random.default_rng(0)
    with gate.register_forward_hook(lambda _module, _inputs, output: seen.append(output)):
        for relation in relations:
            facts = graph.train[graph.train[:, 1] == relation]
            tail_scores(Scorer(model), rng.permutation(facts)[:_QUERIES_FOR_EACH_RELATION])
            if not seen:
                return None
            means.append(torch.cat(seen).mean(0))
            seen.clear()
    gates = torch.stack(means).cpu().numpy()
    return None if (gates == 1).all() else gates
