"""A run folder, read."""

import os
from pathlib import Path
from typing import Any

from intse.errors import IntseError
from intse.settings import FIELDS, Settings
from intse.storage import parts
from intse.storage.folder import Folder


class SavedRun:
    """Everything is read or mapped, and checked, at once, so the folder may move or train on afterwards."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.folder = folder = Folder(path).open()
        if not folder.record:
            raise IntseError(f"The run {folder.path} stopped before it saved anything. Train it again.")
        if newer := sorted(folder.record["settings"].keys() - FIELDS.keys()):
            raise IntseError(f"{folder.path} uses {newer[0]!r}, a setting of a newer intse. Upgrade intse.")
        self.settings = Settings(**folder.record["settings"])
        self.graph = parts.read_graph(folder)
        self.weights = parts.read_arrays(folder, parts.WEIGHTS)
        self.ranks = parts.read_arrays(folder, parts.RANKS)
        self.counts = parts.read_arrays(folder, parts.COUNTS)
        self.reranker = parts.read_arrays(folder, parts.JUDGE)
        self.history = parts.read_history(folder)

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def is_finished(self) -> bool:
        return self.folder.record["state"]["stage"] == "done"

    @property
    def was_refitted(self) -> bool:
        """Whether the weights have been trained on the held-out facts too."""
        return self.folder.record["refits"] and self.is_finished

    def summary(self) -> dict[str, Any]:
        record = self.folder.record
        return {
            "out": str(self.path),
            **{name: record[name] for name in ("parameters", "reconstructed", "settings")},
            **{
                name: record["state"][name] for name in ("steps", "examples", "seconds", "validation_seconds")
            },
            **record["environment"],
        }
