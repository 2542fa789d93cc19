"""What a trained model has learnt: which entities are alike, and which channels its attention favours."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from intse.answers.prediction import check_top
from intse.evaluation.scorer import Scorer
from intse.graph.graph import Graph, Ids
from intse.models import Model
from intse.rerank.retrieval import grouped_scores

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


def similar(model: Model, graph: Graph, entity: str, top: int) -> list[Neighbour]:
    """The other entities whose embeddings point most nearly the same way, nearest first."""
    check_top(top)
    own = graph.entities.id_of(str(entity))
    vectors = model.entities.weight.detach()
    lengths = vectors.norm(dim=1).clamp(min=_TINY)  # dividing afterwards spares a copy of the table
    cosines = (vectors @ vectors[own] / (lengths * lengths[own])).clamp(-1, 1)
    cosines[own] = -torch.inf
    values, ids = cosines.topk(min(top, len(cosines) - 1))
    labels = [graph.entities.labels[found] for found in ids.tolist()]
    return [
        Neighbour(label, value, graph.entities.names.get(label))
        for label, value in zip(labels, values.tolist(), strict=True)
    ]


def entity_map(model: Model, entities: Ids) -> Values:
    """(entities, 2): the first two principal components of these entities' directions."""
    vectors = F.normalize(model.entities.weight.detach().cpu()[torch.from_numpy(entities)])
    centred = vectors - vectors.mean(0)
    _, axes = torch.linalg.eigh(centred.T @ centred)
    return (centred @ axes[:, [-1, -2]]).numpy()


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
            grouped_scores(Scorer(model), rng.permutation(facts)[:_QUERIES_FOR_EACH_RELATION])
            if not seen:
                return None
            means.append(torch.cat(seen).mean(0))
            seen.clear()
    gates = torch.stack(means).cpu().numpy()
    return None if (gates == 1).all() else gates
