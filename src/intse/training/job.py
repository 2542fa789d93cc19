"""A training as the user asked for it, and as it is under way."""

import os
from dataclasses import dataclass, replace
from functools import cached_property

import torch

from intse.graph.consequences import measured_graph
from intse.graph.graph import Arrays, Graph, no_facts
from intse.progress import Progress, silent
from intse.settings import Settings
from intse.settings.resolving import Chosen
from intse.storage.record import Record, Stage
from intse.training.checkpointer import Checkpointer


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

    @cached_property
    def whole_graph(self) -> Graph:
        """With every fact to train on, and none held out."""
        return replace(self.graph, train=self.graph.facts, valid=no_facts(), test=no_facts())

    def move_on(self, stage: Stage, results: dict[str, Arrays]) -> None:
        """Save the last stage's results, and with them that this stage comes next."""
        state = self.record.state
        if stage in ("fit", "reteach", "refit"):
            state.stage_steps, state.stage_seconds = 0, 0.0
            state.validated_at = state.steps, state.seconds
        state.stage = stage
        self.checkpointer.save(results)
