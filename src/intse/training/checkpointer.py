"""Saving a training's record, history and tensors to its run folder."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from intse.graph.graph import Arrays
from intse.storage import parts
from intse.storage.folder import Folder
from intse.storage.record import Record
from intse.training.distributed import world


@dataclass
class Checkpointer:
    record: Record
    folder: Folder | None = None  # only the first process has one
    history: list[dict[str, Any]] = field(default_factory=list)

    def load(self, part: str) -> Arrays:
        return parts.read_arrays(self.folder, part) if self.folder else {}

    def save(self, changed: Mapping[str, Arrays]) -> None:
        """Commit the record and these parts together. A part with no arrays is removed."""
        with world.waiting_for_first():
            if self.folder is None:
                return
            for part in (parts.WEIGHTS, parts.CHECKPOINT):
                if not all(np.isfinite(array).all() for array in changed.get(part, {}).values()):
                    raise self.diverged()
            packed = {
                part: parts.array_pieces(arrays) if arrays else None for part, arrays in changed.items()
            }
            if changed.get(parts.WEIGHTS):
                packed[parts.INITIAL] = None
            self.folder.commit(
                asdict(self.record), {**packed, parts.HISTORY: parts.pack_history(self.history)}
            )

    def diverged(self) -> world.SharedError:
        intact = ""
        if self.folder is not None and parts.WEIGHTS in self.folder:
            intact = f"The last good checkpoint is intact in {self.folder.path}. "
        return world.SharedError(
            f"The loss became NaN or infinite by step {self.record.state.steps}. {intact}"
            "Train again with a lower learning_rate."
        )
