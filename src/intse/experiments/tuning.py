"""Searching settings by validation MRR. Test facts are set aside first, and play no part."""

import json
import logging
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from intse import pipeline
from intse.errors import IntseError, import_extra, unknown
from intse.experiments.spaces import grid, suggest
from intse.graph.graph import Graph, no_facts
from intse.progress import Progress, Update
from intse.run import Run
from intse.settings import LIMITS
from intse.storage.folder import sole_writer
from intse.storage.parts import describe_data
from intse.training.distributed.world import LostProcess
from intse.training.holdout import held_out, without_training_facts
from intse.training.planning import settings_for, with_target_label

log = logging.getLogger("intse")

METHODS = ("bayes", "grid")
BAYES_TRIALS = 30
_STUDY, _BEST, _TRIAL = "study.jsonl", "best.toml", "trial"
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
    optuna = import_extra("optuna", "tune")
    chosen = with_target_label(chosen, graph)
    graph, _ = without_training_facts(replace(held_out(graph, chosen), test=no_facts()))
    if not len(graph.valid):
        raise IntseError("Tuning needs validation facts, and this graph has none to spare.")
    fixed = {name: value for name, value in chosen.items() if name != "holdout"} | {"evidence": False}
    fixed["teacher_dimension"] = settings_for(
        graph, fixed
    ).teacher_dimension  # one recipe, whatever the device
    if out.exists() and not (out / _STUDY).exists() and any(out.iterdir()):
        raise IntseError(f"{out} holds other files. Give --out a new or empty folder.")
    out.mkdir(parents=True, exist_ok=True)
    (out / _STUDY).touch()
    with sole_writer(out, f"Another search is writing to {out}."):
        return _Search(optuna, graph, out, method, fixed, device, progress).run(trials)


@dataclass
class _Search:
    optuna: Any
    graph: Graph
    out: Path
    method: str
    fixed: dict[str, Any]
    device: str
    progress: Progress

    def run(self, wanted: int | None) -> Tuning:
        study, states = self._study(), self.optuna.trial.TrialState
        base = settings_for(self.graph, self.fixed)
        points = grid(base, self.fixed)
        wanted = min(wanted or len(points), len(points)) if self.method == "grid" else wanted or BAYES_TRIALS
        for interrupted in study.get_trials(states=[states.RUNNING]):
            study.tell(interrupted.number, state=states.FAIL)
        while (number := len(study.get_trials(states=[states.COMPLETE, states.PRUNED]))) < wanted:
            # Seeded by the trial's number, so that an interrupted trial is drawn again and resumes.
            study.sampler = self.optuna.samplers.TPESampler(seed=(self.fixed.get("seed", 0) + number) % 2**32)
            trial = study.ask()
            point = points[number] if self.method == "grid" else suggest(trial, base, self.fixed)
            trial.set_user_attr("settings", point)
            mrr = self._try(trial, point, number)
            study.tell(trial, mrr, state=states.PRUNED if mrr is None else states.COMPLETE)
            log.info(
                "Trial %d of %d: %s %s",
                number + 1,
                wanted,
                "stopped" if mrr is None else f"MRR {mrr:.4f}",
                point,
            )
            shutil.rmtree(self.out / f"{_TRIAL}-{number}", ignore_errors=True)
        if not study.get_trials(states=[states.COMPLETE]):
            raise IntseError("No trial finished. The notices above say why.")
        best = study.best_trial.user_attrs["settings"]
        settings = asdict(settings_for(self.graph, {**self.fixed, **best}))
        lines = [
            f"{name} = {json.dumps(value)}\n" for name, value in settings.items() if name not in _NOT_TUNED
        ]
        (self.out / _BEST).write_text(
            "".join([f"# Validation MRR {study.best_value:.4f}\n", *lines]), "utf-8"
        )
        finished = [
            {**trial.user_attrs["settings"], "mrr": trial.value if trial.state == states.COMPLETE else None}
            for trial in study.get_trials(states=[states.COMPLETE, states.PRUNED])
        ]
        return Tuning(study.best_value, best, str(self.out / _BEST), finished)

    def _study(self) -> Any:
        optuna, journal, path = self.optuna, self.optuna.storages.journal, str(self.out / _STUDY)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(
            storage=journal.JournalStorage(
                journal.JournalFileBackend(path, journal.JournalFileOpenLock(path))
            ),
            study_name="intse",
            direction="maximize",
            load_if_exists=True,
            pruner=optuna.pruners.MedianPruner(n_warmup_steps=50)
            if self.method == "bayes"
            else optuna.pruners.NopPruner(),
        )
        now = {"data": describe_data(self.graph)["checksum"], "method": self.method, **self.fixed}
        before = study.user_attrs.get("search", now)
        for name in sorted(now.keys() | before.keys()):
            if before.get(name) != now.get(name):
                raise IntseError(
                    f"{self.out} holds a search with {name}={before.get(name)}, not {now.get(name)}."
                )
        study.set_user_attr("search", now)
        return study

    def _try(self, trial: Any, point: Mapping[str, Any], number: int) -> float | None:
        """The validation MRR, or None for a trial that was pruned or could not train."""
        reported: set[int] = set()  # percentages done, in tens, which trials have in common

        def watch(update: Update) -> None:
            self.progress(update)
            mark = 10 * int(10 * update.done)
            if update.mrr is not None and mark < 90 and mark not in reported:
                reported.add(mark)
                trial.report(update.mrr, mark)
                if trial.should_prune():
                    raise self.optuna.TrialPruned

        folder = self.out / f"{_TRIAL}-{number}"
        try:
            chosen = {**self.fixed, **point}
            pipeline.train(
                pipeline.Request(self.graph, folder, chosen, self.device, resume=True, progress=watch)
            )
            result = Run(folder, device=self.device).evaluate("valid")
            return result.by_relation.get(chosen.get("target", ""), result).mrr
        except self.optuna.TrialPruned:
            return None
        except IntseError as error:
            # A full disk or a lost process says nothing about these settings.
            if isinstance(error.__cause__, OSError) or isinstance(error, LostProcess):
                raise
            log.warning("%s", error)
            return None
