"""The default recipe, scaled to the graph and the time allowed. Its values were chosen by validation MRR."""

import math
from dataclasses import dataclass
from typing import Any

from intse.settings.groups import Settings

Values = dict[str, Any]  # some settings, by name

# Most values were chosen on FB15k-237, and are scaled from its statistics.
_USUAL_DENSITY, _USUAL_RELATIONS = 18.7, 237
_DENSE = math.sqrt(_USUAL_DENSITY * 2.1)  # training facts for each entity: midway, by ratio, to WN18RR's
_FEW_ENTITIES, _MANY_ENTITIES, _TOO_MANY_TO_UPDATE = 1_000, 5_000, 80_000
_EXAMPLE_SECONDS = 20e-6  # in a taught run with no limit, at a speed of 1
_LEAST_EFFORT = 0.08  # with less, neither the teacher nor the network would get far
_LARGEST_TEACHER = 5e7  # numbers in its table
_SECONDS_TO_OVERFIT = 30  # on a small graph; in less, regularisation only slows learning
_LEAST_STEPS, _MOST_STEPS, _LEAST_CYCLE = 400, 40_000, 3_000
_MOST_HELD_OUT = 20_000  # more would only slow evaluation
_LEAST_UPDATE, _LEAST_UPDATE_STEPS = 0.1, 100

_EVERY_GRAPH: Values = {
    "kernel": 5,
    "reduction": 1,  # with so few filters, a narrower gate can lose all its hidden units
    "last_relu": False,
    "input_dropout": 0.2,
    "channel_dropout": 0.0,
    "hidden_dropout": 0.1,
    "candidate_dropout": 0.1,
    "regime": "1-n",
    "draw_power": 0.5,
    "weight_power": 0.5,
    "loss": "softmax",
    "smoothing": 0.3,
    "batch_size": 512,
    "micro_batches": 2,
    "optimizer": "muon",
    "learning_rate": 0.01,
    "schedule": "linear",
    "weight_decay": 0.1,
    "embedding_decay": 0.1,
    "beta2": 0.99,
}
_WIDE = {"dimension": 200, "filters": 8, "learning_rate": 0.02, "relation_loss": 0.3}
_TINY = {**_WIDE, "smoothing": 0.1, "batch_size": 256, "candidate_dropout": 0.2}
_SMALL = {**_WIDE, "channel_dropout": 0.2, "weight_decay": 0.4, "start_rounds": 4}
_SMALL_IN_HASTE = {**_WIDE, "input_dropout": 0.1}
_LARGE_DENSE = {
    "dimension": 128,
    "filters": 12,
    "candidate_dropout": 0.2,
    "relation_loss": 2.0,
    "batch_size": 1024,
    "weight_decay": 0.2,
    "embedding_decay": 0.3,
    "candidates": 2000,
    "start_rounds": 6,
}
# An entity with two or three facts learns from its neighbours, and forgets fast what only it was told.
_LARGE_SPARSE = {
    "dimension": 128,
    "filters": 4,
    "input_dropout": 0.0,
    "hidden_dropout": 0.0,
    "draw_power": 1.0,
    "weight_power": 0.0,
    "smoothing": 0.1,
    "candidates": 1000,
    "batch_size": 2048,
    "micro_batches": 4,
    "embedding_decay": 1.0,
    "mirror_share": 0.6,
    "start_rounds": 4,
    "start_hops": 6,
}
_HUGE_DENSE = {**_LARGE_DENSE, "filters": 8, "candidates": 1000, "row_rate": 1.0}
_HUGE_SPARSE = {**_LARGE_SPARSE, "row_rate": 3.0, "embedding_decay": 3.0}
# The teacher's scores cannot be overfitted as facts can, so the network needs no dropout.
_TAUGHT: Values = {
    **{f"{name}_dropout": 0.0 for name in ("input", "gate", "channel", "hidden", "candidate")},
    "draw_power": 1.0,
    "weight_power": 0.0,
    "smoothing": 0.0,
    "batch_size": 2048,  # each step updates the whole of the teacher's wide table
    "micro_batches": 4,
    "candidates": 300,
    "learning_rate": 0.01,
    "weight_decay": 0.05,
    "embedding_decay": 0.0,
    "start_rounds": 4,
    "first_cycle": 0,
}


@dataclass(frozen=True)
class GraphSize:
    entities: int
    relations: int
    facts: int  # to train on

    @property
    def is_dense(self) -> bool:
        return self.facts >= _DENSE * self.entities

    @property
    def sparseness(self) -> float:
        """How many times fewer facts an entity has than is usual, within the range that was tried."""
        return _within(_USUAL_DENSITY * self.entities / self.facts, 0.5, 9)

    def steps(self, passes: float, batch_size: int) -> int:
        """To draw this many examples for each fact and direction."""
        return int(passes * 2 * self.facts / batch_size)


def _within(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)


def default_holdout(fact_count: int) -> float:
    return min(Settings.holdout, _MOST_HELD_OUT / max(fact_count, 1))


def for_graph(size: GraphSize, time_limit: float) -> tuple[str, Values]:
    """The kind of graph, in words, and its settings."""
    density = "dense" if size.is_dense else "sparse"
    if size.entities < _FEW_ENTITIES:
        kind, own = "a tiny graph", _TINY
    elif size.entities < _MANY_ENTITIES and 0 < time_limit < _SECONDS_TO_OVERFIT:
        kind, own = "a small graph and little time", _SMALL_IN_HASTE
    elif size.entities < _MANY_ENTITIES:
        kind, own = "a small graph", _SMALL
    elif size.entities < _TOO_MANY_TO_UPDATE:
        kind, own = f"a large, {density} graph", _LARGE_DENSE if size.is_dense else _LARGE_SPARSE
    else:
        kind, own = f"a huge, {density} graph", _HUGE_DENSE if size.is_dense else _HUGE_SPARSE
    values = _EVERY_GRAPH | own
    return kind, values | _length(size, values)


def _length(size: GraphSize, values: Values) -> Values:
    passes, passes_before_overfitting = (10, 20) if size.is_dense else (40, 100)
    steps, cycle = (size.steps(count, values["batch_size"]) for count in (passes, passes_before_overfitting))
    return {"steps": int(_within(steps, _LEAST_STEPS, _MOST_STEPS)), "first_cycle": max(cycle, _LEAST_CYCLE)}


def with_side_map(size: GraphSize, kinds: tuple[str, ...], usual: Values) -> Values:
    """An entity with few facts has most to gain from the map, but types alone cannot stand for it."""
    if size.is_dense or kinds == ("types",):
        return {"side_units": 128, "own_dropout": 0.1}
    values: Values = {"side_units": 512, "own_dropout": 0.85}
    if usual.get("dimension") == _LARGE_SPARSE["dimension"] and size.entities < _TOO_MANY_TO_UPDATE:
        values["dimension"] = _WIDE["dimension"]  # a row now has more to hold
    return values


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
    return _MANY_ENTITIES <= size.entities < _TOO_MANY_TO_UPDATE and effort >= _LEAST_EFFORT


def teachers_lead(effort: float) -> float:
    """About the most that a teacher has been seen to multiply MRR by."""
    return 1 + _within(0.03 * effort, 0, 0.15)


def with_teacher(size: GraphSize, effort: float) -> Values:
    """More effort goes half to more steps, and half to a wider teacher and network."""
    width = min(512 * size.sparseness**-0.3 * effort**0.5, _LARGEST_TEACHER / size.entities)
    side = 2 * round(_within(8 * effort**0.2, 8, 12))  # of the square grid that two embeddings fill
    return _TAUGHT | {
        "steps": round(_usual_taught_steps(size) * effort**0.5),
        "teacher_dimension": 64 * round(_within(width, 128, 1536) / 64),
        "dimension": side**2 // 2,
        "filters": 8 if size.is_dense else 4,
        # An entity with few facts overfits sooner, and a short run has no time to.
        "penalty": round(0.05 * size.sparseness**0.21 * _within(effort, 0.1, 1) ** 0.3, 3),
        # With few relations to tell apart, there is little to learn from doing so.
        "relation_loss": round(4 * min(size.relations / _USUAL_RELATIONS, 1) ** 1.7, 1),
    }


def _usual_taught_steps(size: GraphSize) -> int:
    steps = size.steps(10 * size.sparseness**0.5, _TAUGHT["batch_size"])
    return int(_within(steps, 2 * _LEAST_STEPS, _MOST_STEPS))


def for_gpu(usual: Values) -> Values:
    """It has no use for micro-batches, and room for more candidates."""
    return {"micro_batches": 1, "candidates": usual.get("candidates", 0) * usual["micro_batches"]}


def for_update(usual: Values, new_share: float) -> Values:
    """Fewer and smaller steps, so that a parent's network moves no further than its new facts need."""
    scale = max(math.sqrt(new_share), _LEAST_UPDATE)
    steps = max(round(scale * usual["steps"]), _LEAST_UPDATE_STEPS)
    return {"steps": steps, "learning_rate": scale * usual["learning_rate"]}
