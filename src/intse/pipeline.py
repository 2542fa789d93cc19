"""One training from top to bottom: split, teach, fit, evaluate, calibrate and refit, saving after each."""

import json
import os
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from functools import partial

import torch

from intse import evidence
from intse.errors import IntseError
from intse.evaluation.measuring import affordable_facts, measure
from intse.evaluation.metrics import Ranks
from intse.evaluation.ranking import rank
from intse.evaluation.scorer import Scorer
from intse.graph.graph import Arrays, Graph
from intse.hardware import (
    choose_device,
    choose_precision,
    flushing_denormals,
    ordinary_torch,
)
from intse.models.side_map import mapped_entities
from intse.models.texts import SIDE_INPUTS
from intse.models.weights import as_tensors, restored_model
from intse.progress import Progress, Update, silent
from intse.rules.statistics import GraphStatistics
from intse.settings.resolving import Chosen
from intse.starting import planned, resumed, started
from intse.storage import parts, replacing
from intse.storage.folder import Folder
from intse.storage.migrations import migrated_reranker, with_feature_weights
from intse.storage.record import Record, Stage
from intse.storage.saved import SavedRun
from intse.training.checkpointer import Checkpointer
from intse.training.costs import example_values
from intse.training.data import TrainingData
from intse.training.distributed import world
from intse.training.distributed.shard import Shard
from intse.training.job import Job, Request
from intse.training.trainer import Trained, fit, following_teacher, teach

_MANY_FACTS = 1500  # to validate on; from here, the rounding of bfloat16 is lost in their noise


@ordinary_torch()
@flushing_denormals()
def train(request: Request) -> None:
    if request.resume and request.overwrite:
        raise IntseError("Choose one of --resume and --overwrite.")
    device = choose_device(request.device)
    if world.launched() > 1 and device.index is not None:
        raise IntseError("Each process takes the GPU of its own number, so give --device cuda.")
    if world.launched() > 1 and device.type == "mps":
        raise IntseError("Several processes cannot share Apple's GPU. Give --device cpu.")
    folder = Folder(request.out)
    # The split and the settings come before the folder is made, so that a refusal leaves nothing behind.
    start = None if request.resume and folder.holds_run else planned(request, device)
    with folder.locked():
        working = replacing.folder_to_train_in(folder, resume=request.resume, overwrite=request.overwrite)
        if working.record:
            job = resumed(request, working, device)
        else:
            job = started(request, start or planned(request, device), working, device)
        with world.sharing(_packed(job)) if world.launched() > 1 else nullcontext():
            _run_stages(job)
        if working.path != folder.path:
            replacing.take_over(folder)


def _run_stages(job: Job) -> None:
    """From whichever stage the record is at. Under `torchrun`, every process runs this."""
    state, load = job.record.state, job.checkpointer.load
    trained = Trained(load(parts.WEIGHTS) or load(parts.INITIAL), load(parts.CHECKPOINT))

    if state.stage == "teach":
        trained = _train(teach, job, job.measured_graph, trained)
        trained = _following_teacher(job, job.measured_graph, trained)
        job.move_on("fit", {parts.INITIAL: trained.weights, parts.CHECKPOINT: trained.checkpoint})

    if state.stage == "fit":
        trained = _train(fit, job, job.measured_graph, trained)
        job.move_on("evaluate", {parts.WEIGHTS: trained.weights, parts.CHECKPOINT: trained.checkpoint})

    if state.stage in ("evaluate", "calibrate"):
        _run_measuring_stages(job, trained.weights)

    if state.stage == "reteach":
        trained = _train(teach, job, job.whole_graph, trained)
        job.move_on("refit", {parts.CHECKPOINT: trained.checkpoint})

    if state.stage == "refit":
        # Such a network has too few steps to learn what the teacher just has.
        if job.settings.holds_teacher and not state.stage_steps:
            trained = _following_teacher(job, job.whole_graph, trained)
        trained = _train(fit, job, job.whole_graph, trained)
        with world.waiting_for_first():
            updated = _recount(job, trained.weights) if world.is_first() else {}
        job.move_on("done", {parts.WEIGHTS: trained.weights, parts.CHECKPOINT: {}, **updated})


def _run_measuring_stages(job: Job, weights: Arrays) -> None:
    statistics, ranks = _statistics(job, weights), job.checkpointer.load(parts.RANKS)
    if job.record.state.stage == "evaluate":
        ranks = _evaluate(job, weights, statistics)
        job.move_on("calibrate", {parts.RANKS: ranks})

    with world.waiting_for_first():
        is_wanted = job.settings.evidence and world.is_first()
        fitted = _calibrate(job, weights, statistics, ranks) if is_wanted else {}
    del statistics  # saving takes about as much memory as they do
    first_of_refit: Stage = "reteach" if job.settings.teacher_dimension else "refit"
    job.move_on(first_of_refit if job.record.refits else "done", fitted)


def _statistics(job: Job, weights: Arrays) -> GraphStatistics:
    graph = job.measured_graph
    return GraphStatistics.of(graph, graph.train, {}, job.settings.seed, mapped_entities(weights | job.side))


def _train(stage: Callable[..., Trained], job: Job, graph: Graph, start: Trained) -> Trained:
    data = TrainingData.of(graph, job.settings.target, job.side.get(SIDE_INPUTS))
    return stage(data, start, job.checkpointer, job.device, job.progress)


def _following_teacher(job: Job, graph: Graph, taught: Trained) -> Trained:
    """A network that came from a parent run keeps its weights."""
    with world.waiting_for_first():
        if world.is_first() and not job.record.starts_trained:
            return following_teacher(taught, TrainingData.of(graph), job.settings)
    return taught


def _evaluate(job: Job, weights: Arrays, statistics: GraphStatistics) -> Arrays:
    """The network's own ranks of the held-out facts."""
    ranker: Callable[..., Ranks]
    if world.is_shared():
        shard = Shard(job.graph.sizes, job.settings, job.device.type, as_tensors(weights))
        model, ranker = shard.model, shard.rank
    else:
        model = restored_model(job.graph, job.settings, weights, job.device)
        ranker = partial(rank, Scorer.of_trained(model))
    most = affordable_facts(model, job.record.state.examples * example_values(model, job.settings))
    return measure(ranker, job.measured_graph, statistics, most, job.progress)


def _calibrate(job: Job, weights: Arrays, statistics: GraphStatistics, ranks: Arrays) -> dict[str, Arrays]:
    """The parts that hold evidence and probabilities. Empty if they cannot be fitted."""
    inherited = with_feature_weights(job.checkpointer.load(parts.INHERITED))
    fitted = evidence.fit_evidence(
        _whole_scorer(job, weights),
        job.measured_graph,
        statistics,
        ranks,
        job.settings,
        refits=job.record.refits,
        inherited=inherited,
        progress=job.progress,
    )
    if fitted is None:
        return {}
    return {parts.COUNTS: fitted.counts, parts.RERANKER: fitted.reranker, parts.RANKS: ranks | fitted.ranks}


def _recount(job: Job, weights: Arrays) -> dict[str, Arrays]:
    """The parts that hold evidence, brought up to the refit."""
    if not (counts := job.checkpointer.load(parts.COUNTS)):
        return {}
    job.progress(Update("Counting paths", 0))
    reranker = migrated_reranker(job.checkpointer.load(parts.RERANKER), counts, len(job.graph.valid))
    statistics = GraphStatistics(job.graph.sizes, job.measured_graph.train, counts, job.settings.seed)
    statistics = statistics.grown_to(job.whole_graph.train)
    counts, reranker = evidence.refitted(_whole_scorer(job, weights), statistics, reranker)
    return {parts.COUNTS: counts, parts.RERANKER: reranker}


def _whole_scorer(job: Job, weights: Arrays) -> Scorer:
    # A table that is shared out may not fit on one device.
    device = torch.device("cpu") if world.is_shared() else job.device
    model = restored_model(job.graph, job.settings, weights | job.side, device)
    if len(job.graph.valid) < _MANY_FACTS:
        return Scorer.of_trained(model)
    return Scorer.of_trained(model, getattr(torch, choose_precision(job.settings.precision, device)))


@ordinary_torch()
@flushing_denormals()
def calibrate(
    path: str | os.PathLike[str], chosen: Chosen, overwrite: bool, device: str, progress: Progress
) -> None:
    """The calibrate stage alone, for a saved run. `chosen` settings replace the run's."""
    folder = Folder(path).open()
    with folder.locked():
        saved = SavedRun(path)
        _check_can_calibrate(saved, may_replace=overwrite or bool(chosen))
        record = replace(saved.record, settings=replace(saved.settings, evidence=True, **chosen))
        checkpointer = Checkpointer(record, folder.open(), saved.history)
        job = Job(saved.graph, checkpointer.load(parts.SIDE), checkpointer, choose_device(device), progress)
        statistics = _statistics(job, saved.weights)
        ranks = _evaluate(job, saved.weights, statistics)
        if not (fitted := _calibrate(job, saved.weights, statistics, ranks)):
            raise IntseError(f"Evidence could not be fitted for {saved.path}, which is unchanged.")
        job.checkpointer.save(fitted)


def _check_can_calibrate(saved: SavedRun, may_replace: bool) -> None:
    if saved.was_refitted:
        raise IntseError(
            f"{saved.path} ended by training on its held-out facts, so none is left to calibrate on.\n"
            "Train again with evidence on, or with --set refit_share=0 to keep them unseen."
        )
    if not len(saved.graph.valid):
        raise IntseError(
            f"{saved.path} has no validation facts to calibrate on. Train again with some held out."
        )
    if saved.reranker and not may_replace:
        raise IntseError(
            f"{saved.path} already has evidence. To fit it again, give --overwrite or --missing-share."
        )


def _packed(job: Job) -> dict[str, bytes]:
    graph = {part: content for part, content in parts.pack_graph(job.graph).items() if content}
    return {
        **graph,
        parts.SIDE: parts.pack_arrays(job.side),
        "record": json.dumps(asdict(job.record)).encode(),
    }


@ordinary_torch()
@flushing_denormals()
def assist(device: str) -> None:
    """Under `torchrun`, in any process but the first: share each of its trainings, until it has no more."""
    for packed in world.jobs():
        checkpointer = Checkpointer(Record.from_json(json.loads(packed["record"])))
        with suppress(world.SharedError), world.in_job():  # the first process reports such an error
            side = parts.unpack_arrays(packed[parts.SIDE])
            _run_stages(Job(parts.unpack_graph(packed), side, checkpointer, choose_device(device), silent))
