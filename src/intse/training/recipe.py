"""The default recipe, scaled to the graph."""

from collections.abc import Mapping
from typing import Any

from intse.graph.graph import Graph


def recipe(graph: Graph, chosen: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "dimension": 200,
        "filters": 8,
        "kernel": 5,
        "last_relu": False,
        "input_dropout": 0.1,
        "channel_dropout": 0.0,
        "hidden_dropout": 0.1,
        "candidate_dropout": 0.1,
        "regime": "1-n",
        "draw_power": 0.5,
        "weight_power": 0.5,
        "loss": "softmax",
        "smoothing": 0.1,
        "batch_size": 1024 if len(graph.train) > 50_000 else 256,
        "optimizer": "muon",
        "learning_rate": 0.01,
        "schedule": "linear",
        "weight_decay": 0.1,
        "embedding_decay": 0.1,
        "beta2": 0.99,
        "steps": 1000,
    }
