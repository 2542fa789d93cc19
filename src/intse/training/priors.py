"""What the shape of the training facts tells a model before it learns anything."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts, Graph
from intse.graph.twins import Twins
from intse.models import Model
from intse.models.weights import new_model
from intse.settings import Settings

_START_SIZE = 0.1
_COLUMNS_AT_ONCE = 64  # there may be many more queries than entities
_OWN_SHARE = 0.1  # of an entity's random row, so that no two start the same


def mirror_images(facts: Facts, entity_count: int, relation_count: int, least_share: float) -> Facts:
    """The facts implied by relations that are symmetric, or inverses, in this share of their facts."""
    twins = Twins(facts, entity_count, relation_count).relations
    kept = twins.inverted & (twins.shares >= least_share)
    images = [facts[:0]]
    for first, second in zip(twins.first[kept], twins.second[kept], strict=True):
        for source, target in {(first, second), (second, first)}:
            images.append(facts[facts[:, 1] == source, ::-1])
            images[-1][:, 1] = target
    return np.concatenate(images)


def started_model(graph: Graph, settings: Settings) -> Model:
    torch.default_generator.manual_seed(settings.seed)
    model = new_model(graph, settings)
    if settings.start_rounds:
        start_near_peers(model, graph.train, settings.start_rounds)
    if settings.start_hops:
        start_near_neighbours(model, graph.train, settings.start_hops)
    return model


@torch.no_grad()
def start_near_peers(model: Model, facts: Facts, rounds: int) -> None:
    """Turn the embeddings towards the main directions of the table of which entities answer which queries.

    So entities that state the same facts start out alike. From random rows, a large graph's gradients
    take many epochs to find such groups.
    """
    from scipy import sparse

    index, weight = AnswerIndex(facts, model.entity_count, model.relation_count), model.entities.weight
    shared = np.flatnonzero(index.counts > 1)
    queries, answers = index.answers_at(shared)
    strengths = (index.counts[shared][queries] * np.bincount(answers)[answers]) ** -0.5
    table = sparse.csr_array((strengths.astype(np.float32), (queries, answers)), (len(shared), len(weight)))
    has_peers = torch.from_numpy(np.bincount(answers, minlength=len(weight)) > 0)[:, None]
    del index, queries, answers, strengths

    vectors, turned = weight.clone(), table.T.tocsr()
    for _ in range(rounds):
        for columns in vectors.split(_COLUMNS_AT_ONCE, 1):
            columns.copy_(_product(turned, _product(table, columns.contiguous())))
        F.normalize(vectors, out=vectors).addcmul_(has_peers.float(), vectors.mean(0), value=-1)
        # Half of a whitening, or the one strongest direction would take over.
        variances, axes = torch.linalg.eigh(vectors.T @ vectors)
        vectors = vectors @ (axes * variances.clamp(min=1e-6 * variances[-1] + 1e-12) ** -0.25 @ axes.T)
    _start_at(weight, F.normalize(vectors, out=vectors).add_(F.normalize(weight), alpha=_OWN_SHARE), facts)


@torch.no_grad()
def start_near_neighbours(model: Model, facts: Facts, hops: int) -> None:
    """Average random embeddings over the graph, so that entities a few steps apart start out alike."""
    from scipy import sparse

    count, weight = model.entity_count, model.entities.weight
    links = sparse.coo_array((np.ones(len(facts), np.float32), (facts[:, 0], facts[:, 2])), (count, count))
    links = (links + links.T + sparse.eye_array(count, dtype=np.float32)).sign()
    balance = sparse.diags_array(links.sum(1) ** -0.5)
    links = (balance @ links @ balance).tocsr().astype(np.float32)
    vectors = weight.detach()
    for _ in range(hops):
        vectors = _product(links, vectors)
    _start_at(weight, vectors, facts)


def _start_at(weight: Tensor, directions: Tensor, facts: Facts) -> None:
    # An entity in no training fact would only add noise to every ranking.
    is_linked = torch.from_numpy(np.bincount(facts[:, ::2].ravel(), minlength=len(weight)) > 0)
    F.normalize(directions, out=weight).mul_(_START_SIZE * weight.shape[1] ** 0.5 * is_linked[:, None])


def _product(matrix: Any, dense: Tensor) -> Tensor:
    """Of a SciPy CSR array. PyTorch's look-up kernel prefetches and uses every core, and SciPy's does not."""
    columns, starts, values = map(torch.from_numpy, (matrix.indices, matrix.indptr[:-1], matrix.data))
    return F.embedding_bag(columns, dense, starts, mode="sum", per_sample_weights=values)
