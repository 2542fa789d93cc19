"""From a request to a job: by a plan, trials and first weights, or from the folder of an unfinished run."""

import logging
import time
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version

import torch

from intse import evidence
from intse.graph.consequences import measured_graph
from intse.graph.derived import derived_notes
from intse.graph.graph import Arrays, Graph
from intse.graph.releases import with_earlier_verdicts
from intse.hardware import (
    choose_precision,
    training_speed,
)
from intse.models import Model
from intse.models.side_map import PREFIX
from intse.models.texts import SIDE_INPUTS, WORDS, TextTable
from intse.models.weights import as_arrays
from intse.progress import Progress, Update, silent
from intse.settings import Settings
from intse.settings.resolving import Decision, Resolution
from intse.storage import parts, replacing
from intse.storage.folder import Folder
from intse.storage.record import Environment, Record, TrainingState
from intse.storage.saved import SavedRun
from intse.training import planning
from intse.training.checkpointer import Checkpointer
from intse.training.costs import check_fits, expected_seconds
from intse.training.data import TrainingData
from intse.training.distributed import world
from intse.training.forecast import Forecast
from intse.training.initialisation import (
    fold_in_new_entities,
    initial_model,
    initial_side_map,
    start_from_parent,
)
from intse.training.job import Job, Request
from intse.training.resuming import check_tables, resumed_settings
from intse.training.side_trial import texts_tell_facts_apart, try_side
from intse.training.teacher_trial import teacher_suits

log = logging.getLogger("intse")


@dataclass(frozen=True)
class Start:
    plan: planning.Plan
    parent: SavedRun | None
    is_reviewed: bool


def planned(request: Request, device: torch.device) -> Start:
    parent = None if request.init_from is None else SavedRun(request.init_from)
    plan = planning.plan(request.graph, request.chosen, parent, device, request.progress)
    if verdicts := replacing.reviewed_verdicts(Folder(request.out)):
        plan = replace(plan, graph=with_earlier_verdicts(plan.graph, verdicts))
    return Start(plan, parent, bool(verdicts or (parent and parent.record.reviewed)))


def started(request: Request, start: Start, folder: Folder, device: torch.device) -> Job:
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
    data = TrainingData.of(measured_graph(graph, target, refits), target, plan.side.get(SIDE_INPUTS))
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
        starts_trained=parent is not None,
    )
    contents = {
        **parts.pack_graph(graph),
        parts.LINEAGE: parts.pack_triples(plan.lineage),
        parts.INITIAL: parts.array_pieces(weights),
        parts.SIDE: parts.pack_arrays(side) if side else None,
        parts.INHERITED: parts.pack_arrays(inherited) if inherited else None,
    }
    folder.commit(asdict(record), contents)
    progress.record = record
    return Job(graph, side, Checkpointer(record, folder), device, progress)


def _forecast(progress: Progress, graph: Graph, settings: Settings, device: torch.device) -> Forecast:
    speed = 1 if progress is silent else training_speed(device, settings.precision)
    return Forecast(progress, *expected_seconds(graph, settings, speed))


def _after_trials(start: Start, data: TrainingData, device: torch.device, progress: Progress) -> Resolution:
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


def _why_reranker_ignores_texts(start: Start, data: TrainingData, settings: Settings) -> str | None:
    """Features of texts that say nothing would only give it more to overfit."""
    parent, texts = start.parent, TextTable.saved_in(start.plan.side)
    if texts is None:
        return None
    if parent is not None and parent.settings.encoder == settings.encoder:  # its re-ranker may be inherited
        return None if WORDS in parent.weights else "as in the parent run"
    if settings.side_units or not settings.side_trial or texts_tell_facts_apart(data, texts):
        return None
    return "as they fit validation facts no better than chance"


def _first_weights(start: Start, data: TrainingData, settings: Settings) -> tuple[Model, Arrays]:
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


def resumed(request: Request, folder: Folder, device: torch.device) -> Job:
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
