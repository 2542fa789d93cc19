"""Keeping some of a single file's facts back, to measure on."""

import logging

from intse.graph.graph import Graph
from intse.settings import Settings

log = logging.getLogger("intse")

MOST_HELD_OUT = 20_000  # by default; more would only slow evaluation


def held_out(graph: Graph, share: float | None, seed: int) -> Graph:
    """Half of the share validates and half tests. A graph that came in splits is left as it is."""
    if graph.is_split:
        if share is not None:
            log.warning("The data comes in splits, which are never merged, so the holdout is ignored.")
        return graph
    if share is None:
        share = min(Settings.holdout, MOST_HELD_OUT / len(graph.train))
    if not share:
        return graph
    from intse.graph.splitting import split

    graph = split(graph, valid=share / 2, test=share / 2, seed=seed)
    if not graph.is_split:
        log.warning("The graph is too sparse to hold any fact out, so this run has no metrics.")
    return graph
