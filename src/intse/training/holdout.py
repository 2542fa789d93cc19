"""Which facts are held out to measure on: never one that the model, or an ancestor of it, trains on."""

import logging
from dataclasses import replace

import numpy as np

from intse.errors import IntseError
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Facts, Graph
from intse.graph.keys import keys_in
from intse.graph.splitting import split
from intse.graph.twins import Twins
from intse.settings import Settings
from intse.settings.recipe import default_holdout
from intse.settings.resolving import Chosen

log = logging.getLogger("intse")


def usual_share(graph: Graph, target: str) -> float:
    """The default of the `holdout` setting for this data."""
    if graph.is_split:
        return Settings.holdout
    count = (
        np.count_nonzero(graph.train[:, 1] == graph.relations.id_of(target)) if target else len(graph.train)
    )
    return default_holdout(int(count))


def held_out(graph: Graph, chosen: Chosen) -> Graph:
    """Half of the share validates and half tests. A graph that came in splits is left as it is."""
    target = chosen.get("target", "")
    share = chosen.get("holdout", usual_share(graph, target))
    if graph.is_split and share != Settings.holdout:
        log.warning("The data comes in splits, which are never merged, so the holdout is ignored.")
    if graph.is_split or not share:
        return graph
    relation = graph.relations.id_of(target) if target else None
    graph = split(
        graph, valid=share / 2, test=share / 2, seed=chosen.get("seed", Settings.seed), relation=relation
    )
    if not graph.is_split:
        log.warning("The graph is too sparse to hold any fact out, so this run has no metrics.")
    return graph


def without_training_facts(graph: Graph) -> tuple[Graph, dict[str, int]]:
    """Drop from valid and test the facts that are also in train, and count them for each."""
    trained, kept, dropped = AnswerIndex(graph.train, *graph.sizes), {}, {}
    for name in ("valid", "test"):
        facts = graph.split(name)
        kept[name] = facts[~trained.holds(facts)]
        dropped[name] = len(facts) - len(kept[name])
        if dropped[name]:
            left = "" if len(kept[name]) else f" That leaves none, so there are no {name} metrics."
            log.warning(
                "Left out of %s, as they are also in train: %s facts.%s", name, f"{dropped[name]:,}", left
            )
    return replace(graph, valid=kept["valid"], test=kept["test"]), dropped


def refuse_seen(graph: Graph, seen: Facts) -> None:
    """For given splits, whose facts are not ours to move."""
    if count := AnswerIndex(seen, *graph.sizes).holds(np.concatenate([graph.valid, graph.test])).sum():
        raise IntseError(
            f"The run in --init-from, or one before it, trained on {count:,} of these validation and test "
            "facts, so they would flatter the model. Move them to the training file."
        )


def returned_to_training(graph: Graph, returning: Facts) -> Graph:
    """With these facts, and their twins, in train."""
    keys = keys_in(graph, graph.facts)
    order = np.argsort(keys)
    facts = graph.facts[order]
    sides = np.repeat([0, 1, 2], [len(graph.train), len(graph.valid), len(graph.test)])[order]
    groups = Twins(facts, *graph.sizes).groups()
    is_returning = np.isin(keys[order], keys_in(graph, returning))
    sides[np.isin(groups, groups[is_returning])] = 0
    return replace(graph, train=facts[sides == 0], valid=facts[sides == 1], test=facts[sides == 2])
