"""The stages of a training: fit, measure, and for a single file fit again on every fact."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch

from intse.evaluation.measuring import affordable_facts, measure
from intse.evaluation.metrics import Ranks
from intse.evaluation.ranking import rank
from intse.evaluation.scorer import Scorer
from intse.evidence import fit_evidence, refitted_counts
from intse.graph.graph import Graph
from intse.hardware import keeping_freed_memory
from intse.models.weights import as_tensors, restored_model
from intse.progress import Progress, Update
from intse.settings import Settings
from intse.storage import parts
from intse.training import team
from intse.training.budget import Budget
from intse.training.learner import Learner
from intse.training.loop import Loop
from intse.training.memory import example_values
from intse.training.resuming import can_be_extended
from intse.training.state import Journal
from intse.training.team.learner import TeamLearner
from intse.training.team.shard import Shard
from intse.training.validation import Validator

log = logging.getLogger("intse")

_REFIT_RATE = 0.3  # of the peak: enough to learn the new facts without unsettling the rest


@dataclass
class Stages:
    """Each starts from what is in the run folder, so any of them can be resumed."""

    graph: Graph
    settings: Settings
    device: torch.device
    journal: Journal
    progress: Progress

    def run(self) -> None:
        journal, state, settings = self.journal, self.journal.state, self.settings
        refit_share = settings.refit_share if journal.folder.record["refits"] else 0.0
        if state.stage == "fit":
            self._fit(self.graph, 1 - refit_share, settings.learning_rate)
            state.stage = "measure"
            journal.save()
        if state.stage == "measure":
            self._measure()
            state.stage = "done"
            if refit_share:
                state.stage, state.stage_steps, state.stage_seconds = "refit", 0, 0.0
            journal.save()
        if state.stage == "refit":
            whole = replace(self.graph, train=self.graph.facts, valid=self.graph.valid[:0])
            self._fit(whole, refit_share, _REFIT_RATE * settings.learning_rate)
            if counts := parts.read_arrays(journal.folder, parts.COUNTS):
                self.progress(Update("Counting paths", 0))
                journal.unsaved[parts.COUNTS] = parts.pack_arrays(
                    refitted_counts(self.graph, counts, settings)
                )
            state.stage = "done"
            journal.save()

    def _measure(self) -> None:
        graph, settings, unsaved = self.graph, self.settings, self.journal.unsaved
        weights = parts.read_arrays(self.journal.folder, parts.WEIGHTS)
        # A table that is shared out may not fit on one device. In the host's memory it is only mapped.
        device = self.device if team.size() == 1 else torch.device("cpu")
        scorer = Scorer(restored_model(graph, settings, weights, device))
        ranker: Callable[..., Ranks] = partial(rank, scorer)
        if team.size() > 1:
            ranker = Shard(graph.sizes, settings, self.device.type, weights=as_tensors(weights)).rank
        most = affordable_facts(
            scorer.model, self.journal.state.examples * example_values(scorer.model, settings)
        )
        with keeping_freed_memory():
            ranks = measure(ranker, graph, most, self.progress)
        del ranker
        refits = self.journal.folder.record["refits"]
        if settings.evidence and (
            evidence := fit_evidence(
                scorer, graph, ranks, settings, refits=refits, inherited={}, progress=self.progress
            )
        ):
            unsaved[parts.COUNTS] = parts.pack_arrays(evidence.counts)
            unsaved[parts.JUDGE] = parts.pack_arrays(evidence.reranker)
            ranks |= evidence.ranks
        unsaved[parts.RANKS] = parts.pack_arrays(ranks)

    def _fit(self, graph: Graph, share: float, rate: float) -> None:
        journal, settings = self.journal, self.settings
        learner = self._learner(graph)
        if parts.CHECKPOINT in journal.folder:
            learner.restore(saved=as_tensors(parts.read_arrays(journal.folder, parts.CHECKPOINT)))
        budget = Budget.share_of(settings, share, learner.batches.steps_per_epoch)
        state = journal.state
        budget = replace(
            budget, seconds=max(budget.seconds - share * state.trial_seconds, budget.seconds / 2)
        )
        if state.stage == "refit" and state.second_cycle_from and state.best_step <= settings.first_cycle:
            # More training did not help, so this stage is sized as if there had been none.
            steps = math.ceil(settings.first_cycle * share / (1 - share))
            budget = replace(budget, steps=min(budget.steps, steps))
        validator = Validator(learner, graph) if len(graph.valid) else None
        with keeping_freed_memory():
            Loop(learner, journal, budget, validator, self.progress).run(rate)
        # Only a checkpoint holds the teacher, which the stage on every fact needs too.
        teaches_on = settings.teacher_dimension and state.stage == "fit" and journal.folder.record["refits"]
        journal.keep_checkpoint(learner if teaches_on or can_be_extended(settings, journal.folder) else None)

    def _learner(self, graph: Graph) -> Learner:
        weights = parts.read_arrays(self.journal.folder, parts.WEIGHTS)
        if team.size() > 1:
            return TeamLearner(
                graph.sizes, graph.train, self.settings, self.device.type, weights=as_tensors(weights)
            )
        copies = {name: array.copy() for name, array in weights.items()}
        return Learner(restored_model(graph, self.settings, copies, self.device), graph.train, self.settings)
