"""Carrying a trained run over to a graph that has grown."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
import torch

from intse.errors import IntseError
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts, Graph
from intse.graph.twins import Twins
from intse.models import MODELS, Model
from intse.models.table import Table
from intse.settings import Architecture
from intse.storage.saved import SavedRun

# Dropout rates are free to change; the rest decide what the weights mean.
_STRUCTURE = [item.name for item in fields(Architecture) if not item.name.endswith("_dropout")]


def inherited(parent: SavedRun, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """The user's choices, with the parent's architecture. Another model takes only its dimension."""
    is_same_model = chosen.get("model", parent.settings.model) == parent.settings.model
    structure = {
        name: getattr(parent.settings, name) for name in (_STRUCTURE if is_same_model else ["dimension"])
    }
    for name, value in structure.items():
        if chosen.get(name, value) != value:
            raise IntseError(f"--init-from keeps the run's {name}, which is {value}, not {chosen[name]}.")
    return {"teacher_dimension": 0, **chosen, **structure}  # a new teacher would undo what the parent knows


def without_seen_holdout(graph: Graph, parent: SavedRun, *, may_move: bool) -> Graph:
    """A fact that the parent trained on cannot measure anything. It goes back to training, with its twins."""
    trained = parent.graph.facts if parent.was_refitted else parent.graph.train
    sizes = graph.sizes
    facts = graph.facts
    seen = AnswerIndex(_renumbered(trained, parent.graph, graph), *sizes).holds(facts)
    in_train, in_valid, in_test = np.repeat(
        np.eye(3, dtype=bool), [len(graph.train), len(graph.valid), len(graph.test)], 1
    )
    if not may_move:
        if count := (seen & ~AnswerIndex(graph.train, *sizes).holds(facts)).sum():
            raise IntseError(
                f"{parent.path} trained on {count:,} of these validation and test facts, so they would "
                "flatter the model. Move them to the training file."
            )
        return graph
    order = np.lexsort(facts.T[::-1])
    groups = Twins(facts[order], *sizes).groups()
    in_train[order] |= np.isin(groups, groups[seen[order]])
    train, valid, test = (
        facts[order][side[order]] for side in (in_train, in_valid & ~in_train, in_test & ~in_train)
    )
    return replace(graph, train=train, valid=valid, test=test)


def _renumbered(facts: Facts, old: Graph, new: Graph) -> Facts:
    entities, relations = new.entities.ids(old.entities.labels), new.relations.ids(old.relations.labels)
    moved = np.column_stack([entities[facts[:, 0]], relations[facts[:, 1]], entities[facts[:, 2]]])
    return moved[(moved >= 0).all(1)]


@torch.no_grad()
def carry_over(model: Model, graph: Graph, parent: SavedRun) -> None:
    """Copy the rows of the labels that the parent knows and, for the same model, the rest of its network."""
    entities = parent.graph.entities.ids(graph.entities.labels)
    relations = parent.graph.relations.ids(graph.relations.labels)
    inverses = np.where(relations < 0, -1, relations + len(parent.graph.relations))
    weights = parent.weights
    is_same_model = type(model) is MODELS.get(parent.settings.model)
    if not is_same_model and weights["relations.weight"].shape[1] != model.relations.weight.shape[1]:
        weights = {"entities.weight": weights["entities.weight"]}
    for name, tensor in model.state_dict().items():
        owner = model.get_submodule(name.rpartition(".")[0])
        if isinstance(owner, Table) and name in weights:  # any table but the entities' is of relations
            sources = entities if owner is model.entities else np.append(relations, inverses)[: len(tensor)]
            rows = np.flatnonzero((sources >= 0) & (sources < len(weights[name])))
            tensor[rows] = torch.from_numpy(weights[name][sources[rows]])
        elif is_same_model:
            tensor.copy_(torch.from_numpy(weights[name]))
