"""The default recipe, scaled to the graph. Its values were chosen by validation MRR."""

import math
from typing import Any

from intse.graph.graph import Graph

# Midway, by ratio, between FB15k-237's 18.7 training facts for each entity and WN18RR's 2.1.
_DENSE = math.sqrt(18.7 * 2.1)
_FEW_ENTITIES, _MANY_ENTITIES, _TOO_MANY_TO_SCORE = 1_000, 5_000, 30_000
_LEAST_STEPS, _MOST_STEPS = 400, 40_000

_EVERY_GRAPH = {
    "kernel": 5,
    "reduction": 1,  # with so few filters, a narrower gate can lose all its hidden units
    "last_relu": False,
    "input_dropout": 0.1,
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
_SMALL = {"dimension": 200, "filters": 8, "learning_rate": 0.02, "relation_loss": 0.3}
_TINY = {**_SMALL, "smoothing": 0.1, "batch_size": 256, "input_dropout": 0.2, "candidate_dropout": 0.2}
_LARGE_DENSE = {
    "dimension": 128,
    "filters": 12,
    "input_dropout": 0.2,
    "candidate_dropout": 0.2,
    "relation_loss": 2.0,
    "batch_size": 1024,
    "weight_decay": 0.2,
    "embedding_decay": 0.3,
    "start_hops": 2,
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
    "start_hops": 6,
}


def is_dense(graph: Graph) -> bool:
    return len(graph.train) >= _DENSE * len(graph.entities)


def recipe(graph: Graph) -> dict[str, Any]:
    entity_count = len(graph.entities)
    if entity_count < _MANY_ENTITIES:
        kind = _TINY if entity_count < _FEW_ENTITIES else _SMALL
    elif not is_dense(graph):
        kind = _LARGE_SPARSE
    elif entity_count < _TOO_MANY_TO_SCORE:
        kind = _LARGE_DENSE
    else:
        kind = {**_LARGE_DENSE, "candidates": 4000}
    settings: dict[str, Any] = {**_EVERY_GRAPH, **kind}
    passes = 10 if is_dense(graph) else 40
    steps = passes * 2 * len(graph.train) // settings["batch_size"]
    return {**settings, "steps": min(max(steps, _LEAST_STEPS), _MOST_STEPS)}
