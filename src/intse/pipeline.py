"""One training from top to bottom: split, teach, fit, evaluate, calibrate and refit, saving after each."""

import json
import logging
import os
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from importlib.metadata import version

import torch

from intse import evidence
from intse.errors import IntseError
from intse.evaluation.measuring import affordable_facts, measure
from intse.evaluation.metrics import Ranks
from intse.evaluation.ranking import rank
from intse.evaluation.scorer import Scorer
from intse.graph.consequences import measured_graph
from intse.graph.derived import derived_notes
from intse.graph.graph import Arrays, Graph, no_facts
from intse.graph.releases import with_earlier_verdicts
from intse.hardware import (
    choose_device,
    choose_precision,
    flushing_denormals,
    ordinary_torch,
    training_speed,
)
from intse.models import Model
from intse.models.side_map import PREFIX
from intse.models.texts import FEATURES, WORDS, TextTable
from intse.models.weights import as_arrays, as_tensors, restored_model
from intse.progress import Progress, Update, silent
from intse.settings import Settings
from intse.settings.resolving import Chosen, Decision, Resolution
from intse.storage import parts, replacing
from intse.storage.folder import Folder
from intse.storage.migrations import migrated_reranker
from intse.storage.record import Environment, Record, Stage, TrainingState
from intse.storage.saved import SavedRun
from intse.training import planning
from intse.training.checkpointer import Checkpointer
from intse.training.costs import check_fits, example_values, expected_seconds
from intse.training.data import TrainingData
from intse.training.distributed import world
from intse.training.distributed.shard import Shard
from intse.training.forecast import Forecast
from intse.training.initialisation import (
    fold_in_new_entities,
    initial_model,
    initial_side_map,
    start_from_parent,
)
from intse.training.resuming import check_tables, resumed_settings
from intse.training.side_trial import texts_tell_facts_apart, try_side
from intse.training.teacher_trial import teacher_suits
from intse.training.trainer import Trained, fit, teach, with_teachers_rows

log = logging.getLogger("intse")


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    graph: Graph
    out: str | os.PathLike[str]
    chosen: Chosen
    device: str = "auto"
    resume: bool = False
    overwrite: bool = False
    init_from: str | os.PathLike[str] | None = None
    progress: Progress = silent


@dataclass(frozen=True)
class Job:
    """A run that is under way."""

    graph: Graph  # with its held-out facts
    side: Arrays  # its entities' side information
    checkpointer: Checkpointer
    device: torch.device
    progress: Progress

    @property
    def record(self) -> Record:
        return self.checkpointer.record

    @property
    def settings(self) -> Settings:
        return self.record.settings

    @cached_property
    def measured_graph(self) -> Graph:
        return measured_graph(self.graph, self.settings.target, self.record.refits)

    def move_on(self, stage: Stage, results: dict[str, Arrays]) -> None:
        """Save the last stage's results, and with them that this stage comes next."""
        state = self.record.state
        if stage in ("fit", "reteach", "refit"):
            state.stage_steps, state.stage_seconds = 0, 0.0
            state.validated_at = state.steps, state.seconds
        state.stage = stage
        self.checkpointer.save(results)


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
    start = None if request.resume and folder.holds_run else _planned(request, device)
    with folder.locked():
        working = replacing.folder_to_train_in(folder, resume=request.resume, overwrite=request.overwrite)
        if working.record:
            job = _resumed(request, working, device)
        else:
            job = _started(request, start or _planned(request, device), working, device)
        with world.sharing(_packed(job)) if world.launched() > 1 else nullcontext():
            _run_stages(job)
        if working.path != folder.path:
            replacing.take_over(folder)


def _run_stages(job: Job) -> None:
    """From whichever stage the record is at. Under `torchrun`, every process runs this."""
    state, load = job.record.state, job.checkpointer.load
    trained = Trained(load(parts.WEIGHTS) or load(parts.INITIAL), load(parts.CHECKPOINT))
    ranks = load(parts.RANKS)
    every_fact = replace(job.graph, train=job.graph.facts, valid=no_facts(), test=no_facts())

    if state.stage == "teach":
        trained = _train(teach, job, job.measured_graph, trained)
        with world.waiting_for_first():
            if world.is_first() and not job.record.has_parent:
                trained = with_teachers_rows(trained, job.graph.sizes, job.settings)
        job.move_on("fit", {parts.INITIAL: trained.weights, parts.CHECKPOINT: trained.checkpoint})

    if state.stage == "fit":
        trained = _train(fit, job, job.measured_graph, trained)
        job.move_on("evaluate", {parts.WEIGHTS: trained.weights, parts.CHECKPOINT: trained.checkpoint})

    if state.stage == "evaluate":
        ranks = _evaluate(job, trained.weights)
        job.move_on("calibrate", {parts.RANKS: ranks})

    if state.stage == "calibrate":
        with world.waiting_for_first():
            is_wanted = job.settings.evidence and world.is_first()
            fitted = _calibrate(job, trained.weights, ranks) if is_wanted else {}
        first_of_refit: Stage = "reteach" if job.settings.teacher_dimension else "refit"
        job.move_on(first_of_refit if job.record.refits else "done", fitted)

    if state.stage == "reteach":
        trained = _train(teach, job, every_fact, trained)
        job.move_on("refit", {parts.CHECKPOINT: trained.checkpoint})

    if state.stage == "refit":
        trained = _train(fit, job, every_fact, trained)
        with world.waiting_for_first():
            updated = _recount(job, trained.weights) if world.is_first() else {}
        job.move_on("done", {parts.WEIGHTS: trained.weights, parts.CHECKPOINT: {}, **updated})


def _train(stage: Callable[..., Trained], job: Job, graph: Graph, start: Trained) -> Trained:
    data = TrainingData.of(graph, job.settings.target, job.side.get(FEATURES))
    return stage(data, start, job.checkpointer, job.device, job.progress)


def _evaluate(job: Job, weights: Arrays) -> Arrays:
    """The network's own ranks of the held-out facts."""
    ranker: Callable[..., Ranks]
    if world.is_shared():
        shard = Shard(job.graph.sizes, job.settings, job.device.type, as_tensors(weights))
        model, ranker = shard.model, shard.rank
    else:
        model = restored_model(job.graph, job.settings, weights, job.device)
        ranker = partial(rank, Scorer.of_trained(model))
    most = affordable_facts(model, job.record.state.examples * example_values(model, job.settings))
    return measure(ranker, job.measured_graph, most, job.progress)


def _calibrate(job: Job, weights: Arrays, ranks: Arrays) -> dict[str, Arrays]:
    """The parts that hold evidence and probabilities. Empty if they cannot be fitted."""
    inherited = job.checkpointer.load(parts.INHERITED)
    fitted = evidence.fit_evidence(
        _whole_scorer(job, weights),
        job.measured_graph,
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
    counts, reranker = evidence.refitted(
        _whole_scorer(job, weights), job.graph, counts, reranker, job.settings.seed
    )
    return {parts.COUNTS: counts, parts.RERANKER: reranker}


def _whole_scorer(job: Job, weights: Arrays) -> Scorer:
    # A table that is shared out may not fit on one device.
    device = torch.device("cpu") if world.is_shared() else job.device
    return Scorer.of_trained(restored_model(job.graph, job.settings, weights | job.side, device))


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
        if not (fitted := _calibrate(job, saved.weights, _evaluate(job, saved.weights))):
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


@dataclass(frozen=True)
class _Start:
    plan: planning.Plan
    parent: SavedRun | None
    is_reviewed: bool


def _planned(request: Request, device: torch.device) -> _Start:
    parent = None if request.init_from is None else SavedRun(request.init_from)
    plan = planning.plan(request.graph, request.chosen, parent, device, request.progress)
    if verdicts := replacing.reviewed_verdicts(Folder(request.out)):
        plan = replace(plan, graph=with_earlier_verdicts(plan.graph, verdicts))
    return _Start(plan, parent, bool(verdicts or (parent and parent.record.reviewed)))


def _started(request: Request, start: _Start, folder: Folder, device: torch.device) -> Job:
    """Try what is on offer, initialise the model, and save all that a resumption would need."""
    plan, parent, graph = start.plan, start.parent, start.plan.graph
    progress = _forecast(request.progress, graph, plan.resolved().settings, device)
    progress(Update("Preparing", 0))
    if graph.is_split:
        for note in derived_notes(graph):
            log.warning("%s", note)
    resolution, state = plan.resolved(), TrainingState()
    target = resolution.settings.target
    refits = graph.is_split and not request.graph.is_split and resolution.settings.refit_share > 0
    data = TrainingData.of(measured_graph(graph, target, refits), target, plan.side.get(FEATURES))
    if set_aside := len(graph.train) - len(data.train):
        log.info("%s facts that only follow from validation facts wait for the last stage.", f"{set_aside:,}")
    if resolution.wants_side_trial or resolution.wants_teacher_trial:
        began = time.perf_counter()
        resolution = _after_trials(start, data, device, progress)
        state.seconds = state.trial_seconds = time.perf_counter() - began
    if resolution.settings.teacher_dimension:
        state.stage = "teach"
    settings, side, decisions = resolution.settings, plan.side, resolution.decisions
    if reason := _why_reranker_ignores_texts(start, data, settings):
        side = {name: array for name, array in side.items() if name != WORDS}
        decisions = [*decisions, Decision(f"no texts in the re-ranker, {reason}", {})]
    log.info("Settings follow %s.", "; ".join(decision.reason for decision in decisions))

    (model, weights), inherited = _first_weights(start, data, settings), {}
    # A re-ranker that was fitted to other texts, or to none, would misread these.
    if parent is not None and parent.reranker and parent.settings.encoder == settings.encoder:
        inherited = evidence.inheritance(parent.reranker, parent.counts, parent.graph, graph)

    record = Record(
        settings,
        data=parts.describe_data(request.graph),
        refits=refits,
        parameters=model.parameter_count(),
        reconstructed=model.reconstructed,
        environment=_environment(settings, device),
        state=state,
        decisions=decisions,
        also_in_train=plan.also_in_train,
        reviewed=start.is_reviewed,
        has_parent=parent is not None,
    )
    contents = {
        **parts.pack_graph(graph),
        parts.LINEAGE: parts.pack_triples(plan.lineage),
        parts.INITIAL: parts.pack_arrays(weights),
        parts.SIDE: parts.pack_arrays(side) if side else None,
        parts.INHERITED: parts.pack_arrays(inherited) if inherited else None,
    }
    folder.commit(asdict(record), contents)
    progress.record = record
    return Job(graph, side, Checkpointer(record, folder), device, progress)


def _forecast(progress: Progress, graph: Graph, settings: Settings, device: torch.device) -> Forecast:
    speed = 1 if progress is silent else training_speed(device, settings.precision)
    return Forecast(progress, *expected_seconds(graph, settings, speed))


def _after_trials(start: _Start, data: TrainingData, device: torch.device, progress: Progress) -> Resolution:
    """Short trainings decide on side information, and then on a teacher."""
    plan = start.plan
    if plan.resolved().wants_side_trial:
        without, with_side = (
            replace(plan, chosen={**plan.chosen, "teacher_dimension": 0, **own}).resolved().settings
            for own in ({"side_units": 0}, {})
        )
        outcome = try_side(
            data,
            without,
            with_side,
            lambda settings: _first_weights(start, data, settings)[1],
            device,
            progress,
        )
        plan = plan.knowing(side_trial=outcome)
    if (resolution := plan.resolved()).wants_teacher_trial:
        suits = teacher_suits(data, resolution.settings, plan.circumstances, device, progress)
        plan = plan.knowing(teacher_suits=suits)
    return plan.resolved()


def _why_reranker_ignores_texts(start: _Start, data: TrainingData, settings: Settings) -> str | None:
    """Features of texts that say nothing would only give it more to overfit."""
    parent, texts = start.parent, TextTable.saved_in(start.plan.side)
    if texts is None:
        return None
    if parent is not None and parent.settings.encoder == settings.encoder:  # its re-ranker may be inherited
        return None if WORDS in parent.weights else "as in the parent run"
    if settings.side_units or not settings.side_trial or texts_tell_facts_apart(data, texts):
        return None
    return "as they fit validation facts no better than chance"


def _first_weights(start: _Start, data: TrainingData, settings: Settings) -> tuple[Model, Arrays]:
    """The model before training, and its weights together with those of any map of side information."""
    plan, parent = start.plan, start.parent
    model, of_map = initial_model(data, settings), {}
    if parent is not None:
        start_from_parent(model, plan.graph, parent)
        if settings.model == parent.settings.model and not settings.side_units:
            fold_in_new_entities(model, plan.graph, data.train, parent)
    if settings.side_units:
        with_map = parent if plan.circumstances.side_is_parents else None
        of_map = initial_side_map(model, data, settings, plan.graph, with_map).state_dict(prefix=PREFIX)
    return model, as_arrays(model.state_dict() | of_map)


def _environment(settings: Settings, device: torch.device) -> Environment:
    precision = choose_precision(settings.precision, device)
    versions = version("intse"), str(torch.__version__)
    return Environment(*versions, device.type, precision, torch.get_num_threads(), world.launched())


def _resumed(request: Request, folder: Folder, device: torch.device) -> Job:
    record, graph = Record.from_json(folder.record), parts.read_graph(folder)
    settings = resumed_settings(record, request.graph, planning.with_target_label(request.chosen, graph))
    check_tables(graph, request.graph)
    check_fits(graph, settings, device)
    if settings != record.settings:  # a higher limit
        record.settings, record.state.stage = settings, "fit"
    checkpointer = Checkpointer(record, folder, parts.read_history(folder))
    if record.state.stage == "fit":
        checkpointer.save({part: {} for part in parts.MEASURED})
    if record.state.stage == "done":
        log.info("This run has already finished.")
    progress = _forecast(request.progress, graph, settings, device)
    progress.record = record
    return Job(graph, checkpointer.load(parts.SIDE), checkpointer, device, progress)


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
