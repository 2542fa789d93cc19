"""A run folder, read."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from intse.errors import IntseError
from intse.graph.consequences import measured_graph
from intse.graph.graph import Facts, Graph, Verdicts
from intse.storage import parts
from intse.storage.folder import Folder
from intse.storage.migrations import migrated_reranker
from intse.storage.record import Record


class SavedRun:
    """Everything is read or mapped, and checked, at once, so the folder may move or train on afterwards."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        folder = _trained(Folder(path).open())
        self.path: Path = folder.path
        self.record = Record.from_json(folder.record)
        self.settings = self.record.settings
        with ThreadPoolExecutor() as aside:  # checksums are most of the wait for a large run
            arrays = aside.map(partial(parts.read_arrays, folder), (parts.WEIGHTS, parts.SIDE, parts.COUNTS))
            self.graph = parts.read_graph(folder)
            weights, side, self.counts = arrays
        self.weights = weights | side
        self.lineage = parts.read_lineage(folder)
        self.ranks = parts.read_arrays(folder, parts.RANKS)
        self.reranker = migrated_reranker(
            parts.read_arrays(folder, parts.RERANKER), self.counts, len(self.graph.valid)
        )
        self.history = parts.read_history(folder)

    @property
    def is_finished(self) -> bool:
        return self.record.state.stage == "done"

    @property
    def was_refitted(self) -> bool:
        """Whether the weights have been trained on the held-out facts too."""
        return self.record.refits and self.is_finished

    @property
    def trained_facts(self) -> Facts:
        """Those that the weights have learnt from, and the counts are of."""
        return self.graph.facts if self.was_refitted else self.measured_graph.train

    @property
    def measured_graph(self) -> Graph:
        return measured_graph(self.graph, self.settings.target, self.record.refits)

    def summary(self) -> dict[str, Any]:
        record = asdict(self.record)
        described = ("parameters", "reconstructed", "settings", "decisions", "also_in_train")
        spent = ("steps", "examples", "seconds", "validation_seconds")
        return {
            "out": str(self.path),
            **{name: record[name] for name in described},
            **{name: record["state"][name] for name in spent},
            **record["environment"],
        }


def has_finished(path: str | os.PathLike[str]) -> bool:
    """From the manifest alone."""
    return Record.from_json(Folder(path).open().record).state.stage == "done"


def store_verdicts(path: str | os.PathLike[str], verdicts: Verdicts) -> None:
    """Replace the run's verdicts with these, all at once. Refused while a training writes to the folder."""
    folder = _trained(Folder(path).open())
    with folder.locked():
        folder.open().commit({"reviewed": True}, {parts.VERDICTS: parts.pack_triples(verdicts)})


def _trained(folder: Folder) -> Folder:
    if not folder.record:
        raise IntseError(f"The run {folder.path} stopped before it saved anything. Train it again.")
    if parts.WEIGHTS not in folder:
        raise IntseError(
            f"The run {folder.path} has no trained weights yet. If its training has stopped, use --resume."
        )
    return folder
