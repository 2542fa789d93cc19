"""The default recipe, scaled to the graph and the time allowed. Its values were chosen by validation MRR."""

import math
from dataclasses import dataclass
from typing import Any

from intse.settings.groups import Settings

Values = dict[str, Any]  # some settings, by name

# Midway, by ratio, between FB15k-237's 18.7 training facts for each entity and WN18RR's 2.1.
_DENSE = math.sqrt(18.7 * 2.1)
_FEW_ENTITIES, _MANY_ENTITIES, _TOO_MANY_TO_UPDATE = 1_000, 5_000, 80_000
# A teacher's width, and the seconds that it needs: for each training fact, and at least.
_DENSE_TEACHERS = (1024, 0.006, 1200), (512, 0.0011, 240)
_SPARSE_TEACHERS = ((512, 0.03, 2400),)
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
    "embedding_decay": 1.0,
    "mirror_share": 0.6,
    "start_rounds": 4,
    "start_hops": 6,
}
_HUGE_DENSE = {**_LARGE_DENSE, "filters": 8, "candidates": 1000, "row_rate": 1.0}
_HUGE_SPARSE = {**_LARGE_SPARSE, "row_rate": 3.0, "embedding_decay": 3.0}
# The teacher's scores cannot be overfitted as facts can, so the network needs room and no dropout.
_TAUGHT: Values = {
    "dimension": 256,
    **{f"{name}_dropout": 0.0 for name in ("input", "channel", "hidden", "candidate")},
    "draw_power": 1.0,
    "weight_power": 0.0,
    "smoothing": 0.0,
    "learning_rate": 0.02,
    "weight_decay": 0.05,
    "embedding_decay": 0.0,
    "batch_size": 2048,  # each step updates the whole of a wide table
    "start_rounds": 0,
    "first_cycle": 0,
}
_TAUGHT_DENSE = {**_TAUGHT, "filters": 8, "relation_loss": 4.0, "penalty": 0.05}
_TAUGHT_SPARSE = {**_TAUGHT, "relation_loss": 0.05, "penalty": 0.08}


@dataclass(frozen=True)
class GraphSize:
    entities: int
    facts: int  # to train on

    @property
    def is_dense(self) -> bool:
        return self.facts >= _DENSE * self.entities

    def steps(self, passes: int, batch_size: int) -> int:
        """To draw this many examples for each fact and direction."""
        return passes * 2 * self.facts // batch_size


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
    return {"steps": min(max(steps, _LEAST_STEPS), _MOST_STEPS), "first_cycle": max(cycle, _LEAST_CYCLE)}


def with_side_map(size: GraphSize, kinds: tuple[str, ...], usual: Values) -> Values:
    """An entity with few facts has most to gain from the map, but types alone cannot stand for it."""
    if size.is_dense or kinds == ("types",):
        return {"side_units": 128, "own_dropout": 0.1}
    values: Values = {"side_units": 512, "own_dropout": 0.85}
    if usual.get("dimension") == _LARGE_SPARSE["dimension"] and size.entities < _TOO_MANY_TO_UPDATE:
        values["dimension"] = _WIDE["dimension"]  # a row now has more to hold
    return values


def affordable_teacher(size: GraphSize, seconds: float) -> int:
    """Its width, or 0 where the network does as well without one."""
    if not _MANY_ENTITIES <= size.entities < _TOO_MANY_TO_UPDATE:
        return 0
    for width, each, least in _DENSE_TEACHERS if size.is_dense else _SPARSE_TEACHERS:
        if seconds >= max(each * size.facts, least):
            return width
    return 0


def with_teacher(size: GraphSize) -> Values:
    values = _TAUGHT_DENSE if size.is_dense else _TAUGHT_SPARSE
    return _length(size, values) | values


def with_light_penalty(size: GraphSize, batch_size: int) -> Values:
    """Such a teacher may overfit in the end, so validation also gets an early finish to choose."""
    usual = with_teacher(size)
    return {
        "penalty": 0.3 * usual["penalty"],
        "relation_loss": usual["relation_loss"] / 4,
        "first_cycle": size.steps(12 if size.is_dense else 60, batch_size),
    }


def for_update(usual: Values, new_share: float) -> Values:
    """Fewer and smaller steps, so that a parent's network moves no further than its new facts need."""
    scale = max(math.sqrt(new_share), _LEAST_UPDATE)
    steps = max(round(scale * usual["steps"]), _LEAST_UPDATE_STEPS)
    return {"steps": steps, "learning_rate": scale * usual["learning_rate"]}
