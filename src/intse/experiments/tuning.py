"""Searching settings by validation MRR. Test facts are set aside first, and play no part."""

import json
import logging
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import optuna
from optuna.pruners import MedianPruner, NopPruner
from optuna.storages import journal
from optuna.trial import TrialState

from intse import pipeline
from intse.errors import IntseError, unknown
from intse.experiments.spaces import grid, suggest
from intse.graph.graph import Graph, no_facts
from intse.models import model_class
from intse.progress import Progress, Update
from intse.run import Run
from intse.settings import LIMITS
from intse.settings.resolving import ignored_by
from intse.storage.folder import sole_writer
from intse.storage.parts import describe_data
from intse.training.distributed.world import LostProcess
from intse.training.holdout import held_out, without_training_facts
from intse.training.planning import settings_for, with_target_label

log = logging.getLogger("intse")

METHODS = ("bayes", "grid")
BAYES_TRIALS = 30
_STUDY, _BEST = "study.jsonl", "best.toml"
_FINISHED = (TrialState.COMPLETE, TrialState.PRUNED)
# These describe one run rather than a recipe.
_NOT_TUNED = (*LIMITS, "seed", "holdout", "target", "evidence", "missing_share", "checkpoint_seconds")


@dataclass(frozen=True)
class Tuning:
    mrr: float  # the best, on validation facts
    best: dict[str, Any]  # the searched settings that gave it
    config: str  # the file for --config
    trials: list[dict[str, Any]]


def tune(
    graph: Graph,
    out: Path,
    method: str,
    trials: int | None,
    chosen: Mapping[str, Any],
    device: str,
    progress: Progress,
) -> Tuning:
    """`chosen` settings are held fixed. `trials` counts those of earlier calls on this folder."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if trials is not None and trials < 1:
        raise IntseError(f"trials must be at least 1, not {trials}.")
    chosen = with_target_label(chosen, graph)
    graph, _ = without_training_facts(replace(held_out(graph, chosen), test=no_facts()))
    if not len(graph.valid):
        raise IntseError("Tuning needs validation facts, and this graph has none to spare.")
    fixed = {name: value for name, value in chosen.items() if name != "holdout"} | {"evidence": False}
    # Settled once, so that every trial has one recipe, whatever the device.
    fixed["teacher_dimension"] = settings_for(graph, fixed).teacher_dimension
    if out.exists() and not (out / _STUDY).exists() and any(out.iterdir()):
        raise IntseError(f"{out} holds other files. Give --out a new or empty folder.")
    out.mkdir(parents=True, exist_ok=True)
    (out / _STUDY).touch()
    with sole_writer(out, f"Another search is writing to {out}."):
        study = _study(out, {"data": describe_data(graph)["checksum"], "method": method, **fixed})
        base = settings_for(graph, fixed)
        points = grid(base, fixed)
        wanted = min(trials or len(points), len(points)) if method == "grid" else trials or BAYES_TRIALS
        while (number := len(study.get_trials(states=_FINISHED))) < wanted:
            # Seeded by the trial's number, so that an interrupted trial is drawn again and resumes.
            study.sampler = optuna.samplers.TPESampler(seed=(fixed.get("seed", 0) + number) % 2**32)
            trial = study.ask()
            point = points[number] if method == "grid" else suggest(trial, base, fixed)
            trial.set_user_attr("settings", point)
            folder, watch = out / f"trial-{number}", _pruning(trial, progress)
            mrr = _validation_mrr(graph, folder, {**fixed, **point}, device, watch)
            study.tell(trial, mrr, state=TrialState.PRUNED if mrr is None else TrialState.COMPLETE)
            outcome = "stopped" if mrr is None else f"MRR {mrr:.4f}"
            log.info("Trial %d of %d: %s %s", number + 1, wanted, outcome, point)
            shutil.rmtree(folder, ignore_errors=True)
        return _write_best(study, graph, fixed, out / _BEST)


def _study(out: Path, search: dict[str, Any]) -> optuna.Study:
    """The one in this folder, which must be of the same `search`, or a new one."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    path = str(out / _STUDY)
    storage = journal.JournalStorage(journal.JournalFileBackend(path, journal.JournalFileOpenLock(path)))
    pruner = MedianPruner(n_warmup_steps=50) if search["method"] == "bayes" else NopPruner()
    study = optuna.create_study(
        storage=storage, study_name="intse", direction="maximize", load_if_exists=True, pruner=pruner
    )
    before = study.user_attrs.get("search", search)
    for name in sorted(search.keys() | before.keys()):
        if before.get(name) != search.get(name):
            raise IntseError(f"{out} holds a search with {name}={before.get(name)}, not {search.get(name)}.")
    study.set_user_attr("search", search)
    for interrupted in study.get_trials(states=[TrialState.RUNNING]):
        study.tell(interrupted.number, state=TrialState.FAIL)
    return study


def _pruning(trial: optuna.Trial, progress: Progress) -> Progress:
    """Passes updates on, and stops a training that is doing worse than the others did."""
    reported: set[int] = set()  # percentages done, in tens, which trials have in common

    def watch(update: Update) -> None:
        progress(update)
        mark = 10 * int(10 * update.done)
        if update.mrr is not None and mark < 90 and mark not in reported:
            reported.add(mark)
            trial.report(update.mrr, mark)
            if trial.should_prune():
                raise optuna.TrialPruned

    return watch


def _validation_mrr(
    graph: Graph, folder: Path, chosen: dict[str, Any], device: str, progress: Progress
) -> float | None:
    """None for a trial that was pruned or could not train."""
    try:
        pipeline.train(pipeline.Request(graph, folder, chosen, device, resume=True, progress=progress))
        result = Run(folder, device=device).evaluate("valid")
        return result.by_relation.get(chosen.get("target", ""), result).mrr
    except optuna.TrialPruned:
        return None
    except IntseError as error:
        # A full disk or a lost process says nothing about these settings.
        if isinstance(error.__cause__, OSError) or isinstance(error, LostProcess):
            raise
        log.warning("%s", error)
        return None


def _write_best(study: optuna.Study, graph: Graph, fixed: dict[str, Any], config: Path) -> Tuning:
    if not study.get_trials(states=[TrialState.COMPLETE]):
        raise IntseError("No trial finished. The notices above say why.")
    best = study.best_trial.user_attrs["settings"]
    settings = asdict(settings_for(graph, {**fixed, **best}))
    left_out = *_NOT_TUNED, *ignored_by(model_class(settings["model"]))
    lines = [f"{name} = {json.dumps(value)}\n" for name, value in settings.items() if name not in left_out]
    config.write_text("".join([f"# Validation MRR {study.best_value:.4f}\n", *lines]), "utf-8")
    trials = [
        {**trial.user_attrs["settings"], "mrr": trial.value if trial.state == TrialState.COMPLETE else None}
        for trial in study.get_trials(states=_FINISHED)
    ]
    return Tuning(study.best_value, best, str(config), trials)
