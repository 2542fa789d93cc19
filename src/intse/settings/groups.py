"""Every setting, with its default and help. Presets vary these defaults, the paper's for FB15k-237."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from intse.errors import IntseError, unknown
from intse.settings.declaring import Group, checked_value, setting, share

LIMITS = ("epochs", "steps", "time_limit")
MAX_DIMENSION = 8192
MAX_TOP = 1_000_000
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
NO_ENCODER = "none"


@dataclass(frozen=True)
class Architecture(Group):
    """What a model is built from."""

    model: str = setting("intse", "The model's name. jointe, kmae and dmacm are reconstructions.")
    dimension: int = setting(200, "Numbers in an embedding.", 2, MAX_DIMENSION)
    filters: int = setting(96, "Convolution filters.", 1, 4096)
    kernel: int = setting(9, "A filter's side; odd.", 1, 31)
    reshaping: Literal["checkered", "stacked"] = setting("checkered", "How the embeddings fill the grid.")
    grid_height: int = setting(0, "Rows of that grid; 0 makes it as square as it can be.", 0, MAX_DIMENSION)
    padding: Literal["circular", "zero", "none"] = setting("circular", "What a filter reads past the edge.")
    attention: Literal["lpsenet", "senet", "eca", "eca-prime", "sknet", "spatial", "none"] = setting(
        "lpsenet", "The gate on the feature maps."
    )
    reduction: int = setting(4, "Channels for each hidden unit of the gate.", 1, 4096)
    permutations: int = setting(1, "Checkered grids, each shuffled its own way.", 1, 16)
    relation_dimension: int = setting(
        0, "TuckER: numbers in a relation; 0 for `dimension`.", 0, MAX_DIMENSION
    )
    margin: float = setting(9.0, "TransE and RotatE: the distance that scores zero.", 0, 1e4)
    last_relu: bool = setting(True, "Whether the query vector passes through a ReLU.")
    input_dropout: float = share(0.2, "Dropout on the grid.")
    gate_dropout: float = share(0.1, "Dropout inside LPSENet.")
    channel_dropout: float = share(0.5, "Dropout of whole feature maps.")
    hidden_dropout: float = share(0.5, "Dropout on the query vector.")
    candidate_dropout: float = share(0.0, "Dropout on the candidates' embeddings.")

    @property
    def is_strip(self) -> bool:
        """Whether each column of the grid is a ring of four cells, which halves the filters that imitate."""
        return self.grid_height == 4 and self.padding == "circular"

    @property
    def can_imitate(self) -> bool:
        """Whether `models/imitation.py` can make this network score as a ComplEx does."""
        has_blocks = self.model in ("intse", "interacte") and self.reshaping == "checkered"
        has_filters = (
            self.filters >= (4 if self.is_strip else 8) and self.kernel > 1 and self.padding != "none"
        )
        return has_blocks and has_filters and self.attention not in ("sknet", "spatial")


# Every model has the other two.
SHAPING = tuple(item.name for item in fields(Architecture) if item.name not in ("model", "dimension"))


@dataclass(frozen=True)
class Duration(Group):
    """When training ends."""

    epochs: int = setting(0, "Passes over the training examples; 0 for no such limit.", 0, 10**9)
    steps: int = setting(0, "Batches to train on; 0 for no such limit.", 0, 10**12)
    time_limit: float = setting(0.0, "Seconds to fit the whole schedule into; 0 for no such limit.", 0, 1e8)
    patience: int = setting(0, "Stop after this many validations with no gain; 0 never does.")


@dataclass(frozen=True)
class Measurement(Group):
    """What is held out, and what is fitted to it."""

    target: str = setting("", "The relation that matters most, by label or display name.", exact=True)
    holdout: float = setting(0.1, "Share of a single file's facts kept back to measure on.", 0, 0.9)
    refit_share: float = share(0.15, "Share of the budget spent on all of a single file, after measuring.")
    evidence: bool = setting(True, "After training, fit path evidence and probabilities on held-out facts.")
    missing_share: float = setting(
        0.05, "Probabilities assume that the graph lacks this share of its facts.", 1e-6, 0.9
    )


@dataclass(frozen=True)
class Sampling(Group):
    """What a batch holds."""

    batch_size: int = setting(128, "Examples in a step; batch norm needs two.", 2, 2**20)
    micro_batches: int = setting(
        1,
        "Pieces of a batch that threads work on at once, each with its own candidates and batch norm.",
        1,
        256,
    )
    by_relation: bool = setting(False, "With shared candidates: keep each relation in one micro-batch.")
    regime: Literal["1-n", "1-vs-all", "sampled"] = setting(
        "sampled",
        "An example is a query with all its answers (1-n), a fact (1-vs-all), or one with its own negatives.",
    )
    negatives: int = setting(1000, "Sampled regime: negatives for each fact.", 1, 10**6)
    candidates: int = setting(0, "Entities drawn for a micro-batch to share, if any; 0 scores them all.")
    gradient_draws: int = setting(
        0, "In float32 on a CPU: a query learns from so many shared candidates, drawn by gradient; 0 is all."
    )
    draw_power: float = setting(0.0, "1-n regime: draw a query by its answers' count to this power.", 0, 1)
    weight_power: float = setting(0.0, "1-n regime: weigh a query by its answers' count to this power.", 0, 1)
    rare_first: bool = setting(False, "Sampled regime: weigh down the facts of queries with many answers.")
    target_weight: float = setting(2.0, "How many times as often the target's examples are drawn.", 1, 1e4)
    mirror_share: float = setting(
        0.0,
        "Also train on each fact's mirror image where this share of its relation has one; 0 never does.",
        0,
        1,
    )


@dataclass(frozen=True)
class Objective(Group):
    """What training minimises."""

    loss: Literal["bce", "softmax", "adversarial"] = setting(
        "bce", "Binary cross-entropy, cross-entropy of a softmax, or RotatE's loss for the sampled regime."
    )
    temperature: float = setting(1.0, "Adversarial loss: how strongly it favours the hardest negatives.")
    smoothing: float = share(0.1, "Label smoothing.")
    relation_loss: float = setting(0.0, "Weight of the loss for telling a fact's relation from its ends.")
    penalty: float = setting(0.0, "Weight of the model's own penalty; for most, on cubed values (N3).")
    penalty_power: float = setting(
        0.0, "Shift that penalty to rare entities: divide it by an entity's facts to this power.", 0, 1
    )
    teacher_dimension: int = setting(
        0,
        "Learn from the scores of a ComplEx this wide, which learns from the facts first; 0 for none.",
        0,
        MAX_DIMENSION,
    )
    teacher_share: float = setting(0.5, "Share of the budget that a teacher trains for.", 0.01, 0.99)
    teacher_rate: float = setting(0.03, "A teacher's peak learning rate.", 1e-12, 1e6)


@dataclass(frozen=True)
class SideInformation(Group):
    """How texts, types and the user's vectors are learnt from."""

    encoder: str = setting(
        NO_ENCODER,
        "A sentence encoder's hub name or folder; none ignores texts. With --texts, all-MiniLM-L6-v2.",
        exact=True,
    )
    side_units: int = setting(
        0,
        "Hidden units of the map from texts, types and vectors to embeddings; 0 for no map.",
        0,
        MAX_DIMENSION,
    )
    own_dropout: float = share(0.0, "With that map: how often an entity's own part of its row is left out.")
    side_trial: bool = setting(True, "Keep that map only if it wins a short trial on validation facts.")


@dataclass(frozen=True)
class Initialisation(Group):
    """Where the embeddings start."""

    start_rounds: int = setting(
        0, "Start entities that share facts alike, by this many rounds of power iteration.", 0, 100
    )
    start_hops: int = setting(0, "Average the first embeddings over neighbours this many times.", 0, 100)


@dataclass(frozen=True)
class Optimisation(Group):
    """How gradients become updates."""

    optimizer: Literal["adam", "muon", "adagrad"] = setting(
        "adam", "muon: Muon on the linear layer, Adam on the rest."
    )
    learning_rate: float = setting(0.0001, "The peak learning rate.", 1e-12, 1e6)
    schedule: Literal["constant", "linear", "plateau"] = setting(
        "constant", "linear: warm up, then fall to zero. plateau: stay at the peak, and fall only at the end."
    )
    first_cycle: int = setting(
        0, "linear: fall to zero within this many steps, and again over any budget left; 0 for one fall."
    )
    weight_decay: float = setting(0.0, "Decoupled decay of the linear layer.", 0, 1e3)
    embedding_decay: float = setting(0.0, "Decoupled decay of the embeddings.", 0, 1e3)
    row_rate: float = setting(
        0.0, "Update only a batch's own entities, at this multiple of the rate; 0 updates all.", 0, 1e3
    )
    beta2: float = setting(0.999, "How slowly Adam forgets the size of gradients.", 0, 0.999999)
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "Of the products in training. auto takes bfloat16 where the hardware has it."
    )


@dataclass(frozen=True)
class Settings(
    Optimisation, Initialisation, SideInformation, Objective, Sampling, Measurement, Duration, Architecture
):
    """Every setting of a run, as flat attributes."""

    preset: str = setting("default", "The recipe that the other settings start from.")
    seed: int = setting(0, "Seeds the split, the weights, the batches and dropout.", 0, 2**63 - 1)
    checkpoint_seconds: float = setting(30.0, "Least time between checkpoints.")

    @property
    def holds_teacher(self) -> bool:
        """Whether the network can imitate the whole of its teacher."""
        return self.can_imitate and not self.last_relu and 0 < self.teacher_dimension <= self.dimension

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.loss == "adversarial" and self.regime != "sampled":
            raise IntseError("loss=adversarial needs regime=sampled.")
        if self.teacher_dimension % 2:
            raise IntseError("The teacher is a ComplEx, which needs an even dimension.")


FIELDS = {declared.name: declared for declared in fields(Settings)}


def checked(values: Mapping[str, Any]) -> dict[str, Any]:
    """Settings by name, typed or as text from a command line, each as its declared type. None is unset."""
    named = {
        str(name).strip().replace("-", "_"): value for name, value in values.items() if value is not None
    }
    for name in named.keys() - FIELDS.keys():
        raise unknown("setting", name, FIELDS)
    return {name: checked_value(FIELDS[name], value) for name, value in named.items()}


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The settings in a TOML file of `name = value` lines."""
    try:
        return checked(tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig")))
    except (OSError, ValueError) as error:
        raise IntseError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
