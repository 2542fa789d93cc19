"""Setting a training up in its run folder, or resuming one."""

import logging
import os
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

import torch

from intse.errors import IntseError
from intse.graph.graph import Graph
from intse.hardware import choose_device, choose_precision, flushing_denormals
from intse.progress import Progress, Update
from intse.settings import Settings
from intse.storage import parts
from intse.storage.folder import Folder
from intse.storage.saved import SavedRun
from intse.training import team, transfer
from intse.training.holdout import held_out
from intse.training.memory import check_fits, relative_speed
from intse.training.presets import resolve
from intse.training.priors import started_model
from intse.training.resuming import resumed_settings
from intse.training.stages import Stages
from intse.training.state import Journal, State
from intse.training.trial import teacher_changes

log = logging.getLogger("intse")


@dataclass(frozen=True)
class Request:
    graph: Graph
    out: str | os.PathLike[str]
    chosen: Mapping[str, Any]  # the settings that the user gave, checked
    device: str
    resume: bool
    overwrite: bool
    parent: SavedRun | None
    progress: Progress


@torch.enable_grad()
def train(request: Request) -> None:
    if request.resume and request.overwrite:
        raise IntseError("Choose one of --resume and --overwrite.")
    device = choose_device(request.device)
    if team.size() > 1 and device.index is not None:
        raise IntseError("Each process takes the GPU of its own number, so give --device cuda.")
    folder = Folder(request.out)
    gpus = [device] if device.type == "cuda" else []
    # Settings are checked before the folder is made, so that a refusal leaves nothing behind.
    plan = None if request.resume and folder.holds_run else _plan(request, device)
    with folder.locked(), torch.random.fork_rng(gpus), flushing_denormals():
        if not folder.holds_run:
            folder.commit({}, {})  # claims the folder before any part is in it
        if request.overwrite or not Folder(folder.path).open().record:
            stages = _started(request, folder, *(plan or _plan(request, device)), device)
        elif request.resume:
            stages = _resumed(request, device)
        else:
            raise IntseError(
                f"{folder.path} already holds a run. Use --resume, --overwrite or another --out."
            )
        stages.run()


def _plan(request: Request, device: torch.device) -> tuple[Graph, Settings]:
    given, chosen, parent = request.graph, request.chosen, request.parent
    graph = held_out(given, chosen.get("holdout"), chosen.get("seed", Settings.seed))
    if parent is not None:
        chosen = transfer.inherited(parent, chosen)
        graph = transfer.without_seen_holdout(graph, parent, may_move=not given.is_split)
    settings = resolve(graph, chosen, relative_speed(chosen.get("precision", Settings.precision), device))
    check_fits(graph, settings, device)
    return graph, settings


def _started(
    request: Request, folder: Folder, graph: Graph, settings: Settings, device: torch.device
) -> Stages:
    request.progress(Update("Preparing", 0))
    state = State()
    if settings.teacher_dimension and "teacher_dimension" not in request.chosen:
        start = time.perf_counter()
        changes = teacher_changes(graph, settings, device, request.progress)
        settings = resolve(
            graph, {"teacher_dimension": settings.teacher_dimension, **changes, **request.chosen}
        )
        state.seconds = state.trial_seconds = time.perf_counter() - start
    model = started_model(graph, settings)
    if request.parent is not None:
        transfer.carry_over(model, graph, request.parent)
    journal = Journal(folder, state, unsaved=dict(parts.pack_graph(graph)))
    journal.keep_weights(model.state_dict())
    journal.save(
        settings=asdict(settings),
        data=parts.describe_data(request.graph),
        refits=graph.is_split and not request.graph.is_split and settings.refit_share > 0,
        parameters=model.parameter_count(),
        reconstructed=model.reconstructed,
        environment={
            "intse": version("intse"),
            "torch": torch.__version__,
            "device": device.type,
            "precision": choose_precision(settings.precision, device),
            "threads": torch.get_num_threads(),
            "processes": team.size(),
        },
    )
    return Stages(graph, settings, device, journal, request.progress)


def _resumed(request: Request, device: torch.device) -> Stages:
    saved = SavedRun(request.out)
    settings = resumed_settings(saved, request.graph, request.chosen)
    check_fits(saved.graph, settings, device)
    journal = Journal.of(saved.folder)
    if settings != saved.settings:
        journal.state.stage = "fit"
        journal.unsaved |= dict.fromkeys(parts.MEASURED)
        journal.save(settings=asdict(settings))
    if journal.state.stage == "done":
        log.info("This run has already finished.")
    return Stages(saved.graph, settings, device, journal, request.progress)
