"""Where a training has got to, and saving that with its tensors."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from torch import Tensor

from intse.errors import IntseError
from intse.models.weights import as_arrays
from intse.storage import parts
from intse.storage.folder import Folder
from intse.training.learner import Learner


@dataclass
class State:
    stage: str = "fit"  # then "measure", "refit" and "done"
    stage_steps: int = 0
    stage_seconds: float = 0.0
    steps: int = 0
    examples: int = 0
    seconds: float = 0.0
    rate: float = 0.0  # of the last step
    trial_seconds: float = 0.0  # spent on choosing settings, before the first step
    validation_seconds: float = 0.0
    validated_at: tuple[int, float] = (0, 0.0)  # steps and seconds
    best_mrr: float | None = None
    best_step: int = 0
    second_cycle_from: float = 0.0  # the share of the budget that the first one took, once it has ended
    stale: int = 0  # validations since the best one


@dataclass
class Journal:
    """The run folder, and what has happened since it was last written to."""

    folder: Folder
    state: State = field(default_factory=State)
    history: list[dict[str, Any]] = field(default_factory=list)
    unsaved: dict[str, bytes | None] = field(default_factory=dict)

    @classmethod
    def of(cls, folder: Folder) -> "Journal":
        return cls(folder, State(**folder.record["state"]), parts.read_history(folder))

    def keep_weights(self, weights: Mapping[str, Tensor]) -> None:
        """Make these the ones that the run answers with."""
        self.unsaved[parts.WEIGHTS] = self._packed(weights)

    def keep_checkpoint(self, learner: Learner | None) -> None:
        self.unsaved[parts.CHECKPOINT] = None if learner is None else self._packed(learner.state())

    def _packed(self, tensors: Mapping[str, Tensor]) -> bytes:
        if not all(tensor.sum().isfinite() for tensor in tensors.values()):
            raise self.diverged()
        return parts.pack_arrays(as_arrays(tensors))

    def save(self, **record: Any) -> None:
        self.unsaved[parts.HISTORY] = parts.pack_history(self.history)
        self.folder.commit({**record, "state": asdict(self.state)}, self.unsaved)
        self.unsaved = {}

    def diverged(self) -> IntseError:
        return IntseError(
            f"The loss became NaN or infinite by step {self.state.steps}. The last good checkpoint is "
            f"intact in {self.folder.path}. Train again with a lower learning_rate."
        )
