"""The recipe with a teacher, which follows the graph's statistics and the work that the budget buys."""

from collections.abc import Mapping
from typing import Any

from intse.settings.graph_size import LARGE_ENTITIES, GraphSize, filling_a_square, within
from intse.settings.groups import SHAPING, Architecture, Settings
from intse.settings.recipe import TOO_MANY_TO_UPDATE, Values

PAPER_NETWORK_EFFORT = 14  # with no limit: on FB15k-237, validation has levelled off by then
_LONG_EFFORT = 2.5  # past which a teacher has time to overfit
_LEAST_TAUGHT = 1_000  # entities
_LEAST_WORK = 200  # in steps at the usual width; with less, the trial would take most of the time
_EXAMPLE_SECONDS = 7e-6  # in a run with no limit, at a speed of 1
_USUAL_WIDTH, _FEW_ENTITIES = 240, 9_000  # with no limit; fewer entities afford more
_LARGEST_TEACHER = 5e7  # numbers in its table
_WIDEST_TEACHER = 1568
_WIDEST_STRIP, _WIDEST_SQUARE = 1024, 512  # a wider network would answer slowly
# The cheapest network that can imitate a teacher. Its rows are convolved in blocks, which must divide them.
_STRIP: Values = {"grid_height": 4, "filters": 4, "kernel": 3}
_STRIP_MULTIPLE = 16

# The teacher's scores cannot be overfitted as facts can, so the network needs no dropout.
_TAUGHT: Values = {
    **{f"{name}_dropout": 0.0 for name in ("input", "gate", "channel", "hidden", "candidate")},
    "filters": 8,  # the least with which a square grid can imitate the teacher
    "kernel": 3,
    "draw_power": 1.0,
    "weight_power": 0.0,
    "smoothing": 0.0,
    "penalty_power": 0.4,  # it is the entities with few facts that are learnt by heart
    "batch_size": 2048,  # each step updates the whole of the teacher's wide table
    "micro_batches": 4,
    "candidates": 300,
    "gradient_draws": 32,
    "optimizer": "adam",
    "beta2": 0.9,
    "weight_decay": 0.0,
    "embedding_decay": 0.0,
    "start_rounds": 3,
    "start_hops": 0,
    "first_cycle": 0,
}
# A teacher with time for many passes learns as ComplEx was published. It starts more slowly, and ends higher.
_PATIENT: Values = {"regime": "1-vs-all", "teacher_rate": 0.1, "start_rounds": 0}
_LEAST_PATIENT_PASSES, _LEAST_PATIENT_ANSWERS, _LEAST_PATIENT_PENALTY = 20, 3, 0.02
_MOST_PATIENT_ENTITIES = 20_000  # it gained on a graph of 15,000, and lost on one of 37,000


def effort(size: GraphSize, epochs: int, steps: int, seconds: float, speed: float) -> float:
    """The work that these limits buy, against that of a taught run with none. 0 if there is no limit."""
    usual_steps = _usual_taught_steps(size)
    usual_examples = usual_steps * _TAUGHT["batch_size"]
    by_limit = (
        (epochs * size.facts / usual_examples) ** 2,  # an epoch has about as many queries as there are facts
        (steps / usual_steps) ** 2,
        seconds * speed / (usual_examples * _EXAMPLE_SECONDS),
    )
    return min((work for work in by_limit if work), default=0)


def gains_from_teacher(size: GraphSize, effort: float) -> bool:
    """On a smaller graph the network does better alone, and a larger one's teacher would fill the memory."""
    is_affordable = effort * _usual_taught_steps(size) >= _LEAST_WORK
    return is_affordable and _LEAST_TAUGHT <= size.entities < TOO_MANY_TO_UPDATE


def teachers_lead(effort: float) -> float:
    """About the most that a teacher has been seen to multiply MRR by."""
    return 1 + within(0.03 * effort**0.5, 0, 0.15)


def suits_a_strip(fixed: Mapping[str, Any]) -> bool:
    """Whether the network can be one, given the settings that the user or the paper has fixed."""
    shape = {name: value for name, value in fixed.items() if name in ("model", "dimension", *SHAPING)}
    network = Architecture(**{"dimension": _STRIP_MULTIPLE, **_STRIP, **shape})
    fits = network.kernel == _STRIP["kernel"] and network.dimension % _STRIP_MULTIPLE == 0
    return fits and network.is_strip and network.can_imitate


def teachers_regime(size: GraphSize, effort: float) -> str:
    """1-N shows a fact again with each other answer to its query, so a long run memorises the graph."""
    passes = _taught_steps(size, effort) * _TAUGHT["batch_size"] / (2 * size.facts)
    is_long = effort >= _LONG_EFFORT and passes >= _LEAST_PATIENT_PASSES
    is_dense = size.answers_per_query >= _LEAST_PATIENT_ANSWERS
    return "1-vs-all" if is_long and is_dense and size.entities < _MOST_PATIENT_ENTITIES else "1-n"


def with_teacher(
    size: GraphSize, effort: float, dimension: int | None, regime: str, *, on_strip: bool
) -> Values:
    """More effort goes half to more steps, and half to more width. `dimension` is the network's, if fixed."""
    # A teacher's width slows no answer if the network's is fixed.
    room = max(_FEW_ENTITIES / size.entities, 1) * (1.4 if dimension else 1)
    widest = min(_WIDEST_TEACHER, _LARGEST_TEACHER / size.entities)
    affordable = within(_USUAL_WIDTH * (effort * room) ** 0.5, 128, widest)
    if on_strip:
        width = _STRIP_MULTIPLE * round(affordable / _STRIP_MULTIPLE)
    else:
        width = filling_a_square(affordable)
    dimension = dimension or min(width, _WIDEST_STRIP if on_strip else _WIDEST_SQUARE)
    # A narrower network has much to learn, which only a far wider teacher repays.
    width = width if width >= 2 * dimension else min(width, dimension // 2 * 2)
    network = _TAUGHT | _STRIP if on_strip else _TAUGHT
    values = network | {
        "steps": _taught_steps(size, effort),
        "teacher_dimension": width,
        "dimension": dimension,
        "penalty": round(_teachers_penalty(size, effort), 3),
        "relation_loss": round(_teachers_relation_loss(size, effort), 1),
        "teacher_rate": round(0.045 / max(effort, 1) ** 0.3, 3),
    }
    if regime == "1-vs-all":
        values |= _PATIENT | {"penalty": max(values["penalty"], _LEAST_PATIENT_PENALTY)}
        if size.entities < _FEW_ENTITIES:  # it has steps to spare, and the draws' noise costs it accuracy
            values["gradient_draws"] = 0
    return values


def for_distillation(settings: Settings, has_parent: bool) -> Values:
    """The network's share of the budget and its rate, by how much of the teacher it starts with."""
    if has_parent or not settings.can_imitate:
        share_of_steps, rate = 0.5, 0.01
    else:
        share_of_steps, rate = (0.03, 0.001) if settings.holds_teacher else (0.35, 0.006)
    work = share_of_steps * (in_teachers_steps(settings) if settings.time_limit else 1)
    share = (1 - share_of_steps) / (1 - share_of_steps + work)
    return {"teacher_share": max(round(share, 2), 0.1), "learning_rate": rate}


def in_teachers_steps(settings: Settings) -> float:
    """Roughly how many of them take as long as one of the network's, which is mostly its linear layer."""
    return 1 + 0.0018 * settings.filters * settings.dimension**2 / settings.teacher_dimension


def _teachers_penalty(size: GraphSize, effort: float) -> float:
    """Queries with few answers are soon overfitted: less so among few entities, or in a short run."""
    lightening = min(size.entities / LARGE_ENTITIES, 1) * within(effort, 0.1, 1)
    return min(0.2 / size.answers_per_query, 0.08) * lightening**0.3


def _teachers_relation_loss(size: GraphSize, effort: float) -> float:
    """It slows a short run, and keeps a long one from overfitting. Few relations teach little."""
    variety = min(size.relations / 250, 1)
    return variety**1.5 * within(effort / _LONG_EFFORT, 1, 4.5) ** variety


def _taught_steps(size: GraphSize, effort: float) -> int:
    return round(_usual_taught_steps(size) * effort**0.5)


def _usual_taught_steps(size: GraphSize) -> int:
    return size.usual_steps(5 * 3**size.sparseness, _TAUGHT["batch_size"])
