"""All that is settled before the first step: the facts to train on and to hold out, and the settings."""

import logging
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from intse.errors import IntseError
from intse.graph.answers import AnswerIndex, sorted_distinct
from intse.graph.graph import Arrays, Graph
from intse.graph.releases import Lineage, next_release
from intse.hardware import training_speed
from intse.io.graphs import of_known
from intse.models import MODELS
from intse.models.texts import SIDE_INPUTS
from intse.progress import Progress, silent
from intse.settings import Settings
from intse.settings.graph_size import GraphSize
from intse.settings.groups import DEFAULT_ENCODER, NO_ENCODER
from intse.settings.resolving import Chosen, Circumstances, Resolution, resolve
from intse.side.arrays import kinds_worth_a_map, side_arrays
from intse.side.encoder import Encoder
from intse.storage.saved import SavedRun
from intse.training import holdout
from intse.training.costs import check_fits

log = logging.getLogger("intse")


@dataclass(frozen=True)
class Plan:
    graph: Graph  # with its held-out facts
    chosen: Chosen
    circumstances: Circumstances
    also_in_train: dict[str, int]
    lineage: Lineage
    side: Arrays = field(default_factory=dict)  # as `intse.side.arrays` makes them

    def resolved(self) -> Resolution:
        return resolve(self.chosen, self.circumstances, MODELS)

    def knowing(self, **circumstances: Any) -> Plan:
        return replace(self, circumstances=replace(self.circumstances, **circumstances))


def plan(
    data: Graph, chosen: Chosen, parent: SavedRun | None, device: torch.device, progress: Progress = silent
) -> Plan:
    """Raises an error for whatever cannot work, before anything is written."""
    release = None
    if parent is not None:
        trained = parent.graph.facts if parent.was_refitted else parent.graph.train
        release = next_release(data, parent.graph, trained, parent.lineage)
        data, chosen = release.graph, _with_parents_target(chosen, parent.settings.target, release.graph)
        if not data.vectors or _width_of(data) == _width_of(parent.graph):
            data = replace(data, vectors=of_known({**parent.graph.vectors, **data.vectors}, data.entities))
    chosen = with_target_label(chosen, data)
    graph, also_in_train = holdout.without_training_facts(holdout.held_out(data, chosen))

    new_share = 1.0
    if release is not None:
        if data.is_split:
            holdout.refuse_seen(graph, release.seen)
        else:  # a reviewer's facts were picked by a model, so they would flatter one too
            accepted = graph.ids(release.lineage.accepted)
            graph = holdout.returned_to_training(graph, np.concatenate([release.seen, accepted]))
        new_share = 1 - float(AnswerIndex(release.seen, *graph.sizes).holds(graph.train).mean())
    _check_target(graph, chosen.get("target", ""))

    needs_speed = chosen.get("time_limit") or device.type != "cpu"
    circumstances = circumstances_of(
        graph,
        holdout=holdout.usual_share(data, chosen.get("target", "")),
        speed=training_speed(device, chosen.get("precision", Settings.precision)) if needs_speed else 1,
        on_gpu=device.type != "cpu",
        parent=parent.settings if parent else None,
        new_share=new_share,
    )
    planned = Plan(graph, chosen, circumstances, also_in_train, release.lineage if release else Lineage())
    # Settings are checked before the texts are encoded too, since that may take long.
    resolve({**chosen, "side_units": 0}, circumstances, MODELS)
    planned = _with_side(planned, parent, device, progress)
    check_fits(
        graph, planned.resolved().settings, device, planned.side[SIDE_INPUTS].shape[1] if planned.side else 0
    )
    return planned


def _width_of(graph: Graph) -> int:
    return len(next(iter(graph.vectors.values()), ()))


def _with_side(plan: Plan, parent: SavedRun | None, device: torch.device, progress: Progress) -> Plan:
    graph, entities = plan.graph, plan.graph.entities
    inherited = parent.settings.encoder if parent else NO_ENCODER
    usual = DEFAULT_ENCODER if graph.texts_are_given and inherited == NO_ENCODER else inherited
    name = plan.chosen.get("encoder", usual)
    if name != NO_ENCODER and not (entities.texts or entities.names):
        if "encoder" in plan.chosen:
            raise IntseError("--encoder has nothing to encode. Give --texts or --names.")
        name = NO_ENCODER
    if name == NO_ENCODER and entities.texts and "encoder" not in plan.chosen:
        log.info(
            "The graph's descriptions are not learnt from. To use them, add --encoder %s.", DEFAULT_ENCODER
        )
    encoder = Encoder(name, "encoder" in plan.chosen, device)
    encode = None if name == NO_ENCODER else partial(encoder.encode_with_cache, progress=progress)

    scales: Arrays = {}
    if parent and SIDE_INPUTS in parent.weights and name == inherited:
        is_as_typed = bool(entities.types) == bool(parent.graph.entities.types)
        scales = parent.weights if is_as_typed and _width_of(graph) == _width_of(parent.graph) else {}
    side = side_arrays(entities, graph.vectors, encode, scales)
    plan = replace(plan, chosen={**plan.chosen, "encoder": name}, side=side)
    return plan.knowing(side_kinds=kinds_worth_a_map(side), side_is_parents=bool(scales))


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
    heads, relations, tails = graph.train.T
    queries = sum(len(sorted_distinct(relations * len(graph.entities) + ends)) for ends in (heads, tails))
    return Circumstances(GraphSize(*graph.sizes, len(graph.train), queries), len(graph.valid) > 0, **more)


def settings_for(graph: Graph, chosen: Chosen) -> Settings:
    """For a graph that is already split, with no parent and no trial."""
    return resolve(chosen, circumstances_of(graph), MODELS).settings
