"""The default recipe, which follows the graph's statistics. Its values were chosen by validation MRR."""

import math
from typing import Any

from intse.settings.graph_size import GraphSize, filling_a_square, within
from intse.settings.groups import Settings

Values = dict[str, Any]  # some settings, by name

TOO_MANY_TO_UPDATE = 80_000  # entities, for each step to update them all
_LEAST_CYCLE = 3_000
_MOST_HELD_OUT = 20_000  # more would only slow evaluation
_LEAST_UPDATE, _LEAST_UPDATE_STEPS = 0.1, 100

_EVERY_GRAPH: Values = {
    "kernel": 5,
    "reduction": 1,  # with so few filters, a narrower gate can lose all its hidden units
    "last_relu": False,
    "channel_dropout": 0.0,
    "regime": "1-n",
    "loss": "softmax",
    "optimizer": "muon",
    "schedule": "linear",
    "beta2": 0.99,
}
# For a small graph, a large dense one and a large sparse one. Any other graph gets a blend. An entity with
# two or three facts learns from its neighbours, and forgets fast what only it was told.
_BLENDED = {
    "filters": (8, 12, 4),
    "input_dropout": (0.2, 0.2, 0.0),
    "hidden_dropout": (0.1, 0.1, 0.0),
    "candidate_dropout": (0.2, 0.2, 0.1),
    "draw_power": (0.5, 0.5, 1.0),
    "weight_power": (0.5, 0.5, 0.0),
    "smoothing": (0.1, 0.3, 0.1),
    "relation_loss": (0.3, 2.0, 0.0),
    "learning_rate": (0.02, 0.01, 0.01),
    "weight_decay": (0.1, 0.2, 0.1),
    "embedding_decay": (0.1, 0.3, 1.0),
    "candidates": (2500, 2000, 1000),
    "start_rounds": (0, 6, 4),
    "start_hops": (0, 0, 6),
}


def default_holdout(fact_count: int) -> float:
    return min(Settings.holdout, _MOST_HELD_OUT / max(fact_count, 1))


def for_graph(size: GraphSize) -> Values:
    """The settings of a network that learns from the facts themselves."""
    values = dict(_EVERY_GRAPH)
    for name, ends in _BLENDED.items():
        is_count = isinstance(ends[0], int)
        values[name] = round(size.blend(*ends), None if is_count else 3)
    examples = within(50 * size.entities ** (1 / 3), 256, 1024 * 2**size.sparseness)
    batch_size = 2 ** round(math.log2(examples))
    passes = 10 * 4**size.sparseness
    values |= {
        "dimension": filling_a_square(size.blend(200, 128, 128)),
        "batch_size": batch_size,
        "micro_batches": max(2, batch_size // 512),
        "mirror_share": 0.6 if size.blend(0, 0, 1) > 0.5 else 0.0,
        "steps": size.usual_steps(passes, batch_size),
        "first_cycle": max(size.steps(2 * passes, batch_size), _LEAST_CYCLE),  # a longer one may overfit
    }
    if size.entities >= TOO_MANY_TO_UPDATE:
        # A row decays only when it is updated, so it takes more each time.
        row_rate = round(size.blend(1, 1, 3), 3)
        values |= {"row_rate": row_rate, "embedding_decay": round(row_rate * values["embedding_decay"], 3)}
        values |= {"filters": min(values["filters"], 8), "candidates": 1000}
    return values


def with_side_map(size: GraphSize, kinds: tuple[str, ...], usual: Values) -> Values:
    """An entity with few facts has most to gain from the map, but types alone cannot stand for it."""
    if size.is_dense or kinds == ("types",):
        return {"side_units": 128, "own_dropout": 0.1}
    values: Values = {"side_units": 512, "own_dropout": 0.85}
    if size.entities < TOO_MANY_TO_UPDATE:
        values["dimension"] = max(200, usual.get("dimension", 0))  # a row now has more to hold
    return values


def for_gpu(usual: Values) -> Values:
    """It has no use for micro-batches, and room for more candidates."""
    return {"micro_batches": 1, "candidates": usual.get("candidates", 0) * usual["micro_batches"]}


def for_update(usual: Values, new_share: float) -> Values:
    """Fewer and smaller steps, so that a parent's network moves no further than its new facts need."""
    scale = max(math.sqrt(new_share), _LEAST_UPDATE)
    steps = max(round(scale * usual["steps"]), _LEAST_UPDATE_STEPS)
    return {"steps": steps, "learning_rate": scale * usual["learning_rate"]}
