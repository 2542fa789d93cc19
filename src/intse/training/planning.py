"""All that is settled before the first step: the facts to train on and to hold out, and the settings."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from intse.errors import IntseError
from intse.graph.graph import Graph
from intse.graph.keys import keys_in
from intse.graph.releases import Lineage, next_release
from intse.models import MODELS
from intse.settings import Settings
from intse.settings.recipe import GraphSize
from intse.settings.resolving import Chosen, Circumstances, Resolution, TeacherTrial, resolve
from intse.storage.saved import SavedRun
from intse.training import holdout
from intse.training.costs import check_fits, relative_speed

log = logging.getLogger("intse")


@dataclass(frozen=True)
class Plan:
    graph: Graph  # with its held-out facts
    chosen: Chosen
    circumstances: Circumstances
    also_in_train: dict[str, int]
    lineage: Lineage

    def resolved(self, teacher_trial: TeacherTrial = "untried") -> Resolution:
        return resolve(self.chosen, replace(self.circumstances, teacher_trial=teacher_trial), MODELS)


def plan(data: Graph, chosen: Chosen, parent: SavedRun | None, device: torch.device) -> Plan:
    """Raises an error for whatever cannot work, before anything is written."""
    release = None
    if parent is not None:
        trained = parent.graph.facts if parent.was_refitted else parent.graph.train
        release = next_release(data, parent.graph, trained, parent.lineage)
        data, chosen = release.graph, _with_parents_target(chosen, parent.settings.target, release.graph)
    chosen = with_target_label(chosen, data)
    graph, also_in_train = holdout.without_training_facts(holdout.held_out(data, chosen))

    new_share = 1.0
    if release is not None:
        if data.is_split:
            holdout.refuse_seen(graph, release.seen)
        else:  # a reviewer's facts were picked by a model, so they would flatter one too
            accepted = graph.ids(release.lineage.accepted)
            graph = holdout.returned_to_training(graph, np.concatenate([release.seen, accepted]))
        new_share = float(
            np.isin(keys_in(graph, graph.train), keys_in(graph, release.seen), invert=True).mean()
        )
    _check_target(graph, chosen.get("target", ""))

    circumstances = circumstances_of(
        graph,
        holdout=holdout.usual_share(data, chosen.get("target", "")),
        speed=relative_speed(chosen.get("precision", Settings.precision), device),
        parent=parent.settings if parent else None,
        new_share=new_share,
    )
    planned = Plan(graph, chosen, circumstances, also_in_train, release.lineage if release else Lineage())
    check_fits(graph, planned.resolved().settings, device)
    return planned


def with_target_label(chosen: Chosen, graph: Graph) -> Chosen:
    """The target may have been given by its display name."""
    if not (target := chosen.get("target")):
        return chosen
    return {**chosen, "target": graph.relations.labels[graph.relations.id_of(target)]}


def _with_parents_target(chosen: Chosen, target: str, graph: Graph) -> Chosen:
    if target and "target" not in chosen and target not in graph.relations.labels:
        raise IntseError(
            f"The run in --init-from has the target {target!r}, which this data lacks. "
            'Give another, or --target "".'
        )
    return {"target": target, **chosen}


def _check_target(graph: Graph, target: str) -> None:
    if target and len(graph.valid) and graph.relations.id_of(target) not in graph.valid[:, 1]:
        log.warning("No validation fact has the relation %r, so validation uses the others.", target)


def circumstances_of(graph: Graph, **more: Any) -> Circumstances:
    return Circumstances(GraphSize(len(graph.entities), len(graph.train)), len(graph.valid) > 0, **more)


def settings_for(graph: Graph, chosen: Chosen) -> Settings:
    """For a graph that is already split, with no parent and no trial."""
    return resolve(chosen, circumstances_of(graph), MODELS).settings
