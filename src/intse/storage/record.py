"""What `run.json` says about a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from intse.errors import IntseError
from intse.settings import FIELDS, Settings
from intse.settings.resolving import Decision

Stage = Literal["teach", "fit", "evaluate", "calibrate", "reteach", "refit", "done"]


@dataclass
class TrainingState:
    """Where a training has got to."""

    stage: Stage = "fit"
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


@dataclass(frozen=True)
class Environment:
    intse: str
    torch: str
    device: str
    precision: str
    threads: int
    processes: int = 1


@dataclass
class Record:
    settings: Settings
    data: dict[str, Any]  # counts and a checksum of the facts, as they were given
    refits: bool  # whether training ends with a stage on every fact
    parameters: int
    reconstructed: bool
    environment: Environment
    state: TrainingState
    decisions: list[Decision] = field(default_factory=list)
    also_in_train: dict[str, int] = field(default_factory=dict)  # facts dropped from each held-out split
    reviewed: bool = False  # whether the verdicts include a reviewer's
    starts_trained: bool = False  # as from a parent; a teacher then leaves its first weights alone

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Record:
        if newer := sorted(record["settings"].keys() - FIELDS.keys()):
            raise IntseError(f"This run uses {newer[0]!r}, a setting of a newer intse. Upgrade intse.")
        typed = {
            "settings": Settings(**record["settings"]),
            "environment": Environment(**record["environment"]),
            "state": TrainingState(**record["state"]),
            "decisions": [Decision(one["reason"], one["values"]) for one in record.get("decisions", ())],
        }
        values: dict[str, Any] = {**record, **typed}
        return cls(**values)
