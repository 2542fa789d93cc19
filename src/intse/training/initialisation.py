"""A model's first weights: random, then spectral initialisation from the facts, then a parent's."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts, Graph
from intse.models import MODELS, Model, model_class
from intse.models.folding import FoldIn
from intse.models.randomness import drawing_from
from intse.models.side_map import SideMap
from intse.models.table import Table
from intse.models.weights import as_tensors
from intse.rules.arrays import blocks
from intse.settings import Settings
from intse.storage.saved import SavedRun
from intse.training.data import TrainingData

START_SIZE = 0.1  # of a typical number in a row
_COLUMNS_AT_ONCE = 128  # there may be many more queries than entities
_ROWS_AT_ONCE = 8192
_OWN_SHARE = 0.1  # of an entity's random row, so that no two start the same


def initial_model(data: TrainingData, settings: Settings) -> Model:
    with drawing_from(torch.Generator().manual_seed(settings.seed)):
        model = model_class(settings.model)(*data.sizes, settings)
    if settings.teacher_dimension:  # the teacher starts from the facts, and the model from the teacher
        return model
    if settings.start_rounds:
        start_near_peers(model, data.train, settings.start_rounds)
    if settings.start_hops:
        start_near_neighbours(model, data.train, settings.start_hops)
    return model


def initial_side_map(
    model: Model, data: TrainingData, settings: Settings, graph: Graph, parent: SavedRun | None
) -> SideMap:
    """The parent's, if it has the right shape. Then the rows of entities that are new gain what it adds."""
    assert data.side_inputs is not None
    parents = SideMap.saved_in(parent.weights) if parent else None
    if parent is None or parents is None or parents.hidden.out_features != settings.side_units:
        with drawing_from(torch.Generator().manual_seed(settings.seed)):
            return SideMap(data.side_inputs.shape[1], settings.side_units, settings.dimension)
    is_new = parent.graph.entities.ids(graph.entities.labels) < 0
    added = parents.map_all(torch.from_numpy(data.side_inputs * is_new[:, None]))
    model.entities.initialise(lambda rows: rows.add_(added))
    return parents


@torch.no_grad()
def start_from_parent(model: Model, graph: Graph, parent: SavedRun) -> None:
    """Copy the rows of the labels that the parent knows and, for the same model, the rest of its network."""
    entities = parent.graph.entities.ids(graph.entities.labels)
    relations = parent.graph.relations.ids(graph.relations.labels)
    inverses = np.where(relations < 0, -1, relations + len(parent.graph.relations))
    weights = as_tensors(parent.weights)
    is_same_model = type(model) is MODELS.get(parent.settings.model)
    if not is_same_model and weights["relations.weight"].shape[1] != model.relations.dimension:
        weights = {"entities.weight": weights["entities.weight"]}
    for name, tensor in model.state_dict().items():
        owner = model.get_submodule(name.rpartition(".")[0])
        if isinstance(owner, Table) and name in weights:  # any table but the entities' is of relations
            sources = entities if owner is model.entities else np.append(relations, inverses)[: len(tensor)]
            rows = np.flatnonzero((sources >= 0) & (sources < len(weights[name])))
            tensor[rows] = weights[name][sources[rows]]
        elif is_same_model:
            tensor.copy_(weights[name])


def fold_in_new_entities(model: Model, graph: Graph, train: Facts, parent: SavedRun) -> None:
    """Give the entities that the parent never trained on the rows that `with_facts` would give them."""
    old = graph.entities.ids(parent.graph.entities.labels)[np.unique(parent.trained_facts[:, ::2])]
    is_old_relation = parent.graph.relations.ids(graph.relations.labels) >= 0
    is_familiar = np.isin(train[:, ::2], old).all(1) & is_old_relation[train[:, 1]]
    new = np.setdiff1d(train[is_old_relation[train[:, 1]], ::2], old)
    if len(new) and is_familiar.any():
        FoldIn(model.eval(), AnswerIndex(train[is_familiar], *graph.sizes)).write_rows(model, new, train)


@torch.no_grad()
def start_near_peers(model: Model, facts: Facts, rounds: int) -> None:
    """Turn the embeddings towards the main directions of the table of which entities answer which queries.

    So entities that state the same facts start out alike. From random rows, a large graph's gradients
    take many epochs to find such groups.
    """
    from scipy import sparse

    index, random = AnswerIndex(facts, model.entity_count, model.relation_count), model.entities.vectors()
    shared = np.flatnonzero(index.counts > 1)
    queries, answers = index.answers_at(shared)
    strengths = (index.counts[shared][queries] * np.bincount(answers)[answers]) ** -0.5
    table = sparse.csr_array((strengths.astype(np.float32), (queries, answers)), (len(shared), len(random)))
    has_peers = torch.from_numpy(np.bincount(answers, minlength=len(random)) > 0)[:, None]
    del index, queries, answers, strengths

    vectors, turned = _in_large_pages(*random.shape).copy_(random), table.T.tocsr()
    # These products wait on memory, and a start needs no more than three digits.
    width = min(_COLUMNS_AT_ONCE, vectors.shape[1])
    of_queries, of_entities = (_in_large_pages(count, width, torch.bfloat16) for count in table.shape)
    for _ in range(rounds):
        for columns in vectors.split(width, 1):
            of_entities[:, : columns.shape[1]] = columns
            _product(turned, _product(table, of_entities, of_queries), columns)
        F.normalize(vectors, out=vectors).addcmul_(has_peers.float(), vectors.mean(0), value=-1)
        # Half of a whitening, or the one strongest direction would take over.
        variances, axes = torch.linalg.eigh(vectors.T @ vectors)
        scales = variances.clamp(min=1e-6 * variances[-1] + 1e-12) ** -0.25
        whitening = axes * scales @ axes.T
        for rows in vectors.split(_ROWS_AT_ONCE):
            rows.copy_(rows @ whitening)
    del of_queries, of_entities
    F.normalize(vectors, out=vectors).add_(F.normalize(random), alpha=_OWN_SHARE)
    _start_at(model.entities, vectors, facts)


@torch.no_grad()
def start_near_neighbours(model: Model, facts: Facts, hops: int) -> None:
    """Average random embeddings over the graph, so that entities a few steps apart start out alike."""
    from scipy import sparse

    count = model.entity_count
    links = sparse.coo_array((np.ones(len(facts), np.float32), (facts[:, 0], facts[:, 2])), (count, count))
    links = (links + links.T + sparse.eye_array(count, dtype=np.float32)).sign()
    balance = sparse.diags_array(links.sum(1) ** -0.5)
    links = (balance @ links @ balance).tocsr().astype(np.float32)
    vectors = model.entities.vectors()
    for _ in range(hops):
        vectors = _product(links, vectors, _in_large_pages(*vectors.shape))
    _start_at(model.entities, vectors, facts)


def _start_at(table: Table, directions: Tensor, facts: Facts) -> None:
    # An entity in no training fact would only add noise to every ranking.
    is_linked = torch.from_numpy(np.bincount(facts[:, ::2].ravel(), minlength=table.row_count) > 0)
    lengths = START_SIZE * table.dimension**0.5 * is_linked[:, None]
    table.initialise(lambda rows: F.normalize(directions, out=rows).mul_(lengths))


def _product(matrix: Any, dense: Tensor, out: Tensor) -> Tensor:
    """Of a SciPy CSR array. PyTorch's look-up kernel prefetches and uses every core, and SciPy's does not."""
    columns, bounds, values = map(torch.from_numpy, (matrix.indices, matrix.indptr, matrix.data))
    for rows in blocks(len(out), _ROWS_AT_ONCE):
        first, last = bounds[rows.start], bounds[rows.stop]
        weights = values[first:last].to(dense.dtype)
        sums = F.embedding_bag(
            columns[first:last], dense, bounds[rows] - first, mode="sum", per_sample_weights=weights
        )
        out[rows] = sums[:, : out.shape[1]]
    return out


def _in_large_pages(rows: int, columns: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """NumPy asks for them, and PyTorch does not. They halve the time of look-ups in a large table."""
    return torch.from_numpy(np.zeros((rows, columns), f"i{dtype.itemsize}")).view(dtype)
