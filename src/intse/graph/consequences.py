"""Hiding, with some validation facts, the facts that were only copied from them.

Where a gene's phenotypes are copied from its diseases, a held-out disease can be read off the phenotypes
that it left behind. A link that nobody has found yet leaves none, so a re-ranker must meet both kinds.
"""

from dataclasses import replace

import numpy as np

from intse.graph.answers import AnswerIndex
from intse.graph.derived import Derivation, derived_relations
from intse.graph.graph import Facts, Graph

_SHARE = 2 / 3  # of the validation facts


def measured_graph(graph: Graph, target: str, refits: bool) -> Graph:
    """What every stage before the refit works on. Without a refit, no training fact can be set aside."""
    if not (refits and target) or not len(graph.valid):
        return graph
    relation, relation_count = graph.relations.id_of(target), len(graph.relations)
    is_hidden = np.random.default_rng(0).random(len(graph.valid)) < _SHARE
    hidden, others = graph.valid[is_hidden], np.concatenate([graph.train, graph.valid[~is_hidden]])
    dropped = np.zeros(len(graph.train), bool)
    for rule in derived_relations(np.concatenate([others, hidden]), *graph.sizes):
        if relation in (step % relation_count for step in rule.steps):
            derived = np.flatnonzero(graph.train[:, 1] == rule.relation)
            dropped[derived] = _rest_on(graph.train[derived], rule, hidden, others, graph.sizes)
    # No entity is left without a training fact.
    remaining = np.bincount(graph.train[~dropped][:, ::2].ravel(), minlength=len(graph.entities))
    dropped &= (remaining[graph.train[:, ::2]] > 0).all(1)
    return replace(graph, train=graph.train[~dropped]) if dropped.any() else graph


def _rest_on(
    derived: Facts, rule: Derivation, hidden: Facts, others: Facts, sizes: tuple[int, int]
) -> np.ndarray:
    """Which of the derived facts the rule gives only with the help of a hidden fact."""

    def follow(premises: Facts) -> np.ndarray:
        index, first, second = AnswerIndex(premises, *sizes), *rule.steps
        rows, middles = index.answers_to(derived[:, 0], np.full(len(derived), first))
        joined = index.holds(np.column_stack([middles, np.full(len(rows), second), derived[rows, 2]]))
        return np.bincount(rows[joined], minlength=len(derived)) > 0

    return follow(np.concatenate([others, hidden])) & ~follow(others)
