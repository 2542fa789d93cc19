"""Carrying a re-ranker over to a graph that has grown, whose relations may have other ids."""

import numpy as np

from intse.graph.graph import Arrays, Ids
from intse.rules.statistics import GraphStatistics


def renumbered_reranker(arrays: Arrays, new_ids: Ids, relation_count: int) -> Arrays:
    """`new_ids` has each old relation's id, or -1. A new relation is treated as an average one."""
    kept, old_count = new_ids >= 0, len(new_ids)
    folds, _, width = arrays["relations"].shape
    embeddings = np.zeros((folds, relation_count, width), np.float32)
    embeddings[:, new_ids[kept]] = arrays["relations"][:, kept]
    offsets = np.full(relation_count, np.median(arrays["offsets"][arrays["trust"] > 0]))
    trust = np.full(relation_count, arrays["trust"].max())
    offsets[new_ids[kept]], trust[new_ids[kept]] = arrays["offsets"][kept], arrays["trust"][kept]

    codes, conclusions = np.divmod(arrays["mirror_keys"], old_count)
    steps, conclusions = _new_steps(new_ids, relation_count)[codes - 1], new_ids[conclusions]
    rules = np.flatnonzero((steps >= 0) & (conclusions >= 0))
    keys = (steps[rules] + 1) * relation_count + conclusions[rules]
    mirrors = {"mirror_keys": np.sort(keys), "mirror_odds": arrays["mirror_odds"][rules[np.argsort(keys)]]}
    return {**arrays, "relations": embeddings, "offsets": offsets, "trust": trust, **mirrors}


def renumbered_choices(choices: Arrays, new_ids: Ids, statistics: GraphStatistics) -> Arrays:
    """The choices that shaped the features. A new relation gets those that its `statistics` suggest."""
    kept, new_steps = new_ids >= 0, _new_steps(new_ids, statistics.relation_count)
    narrow = statistics.narrow.copy()
    narrow[new_ids[kept]] = new_steps[choices["narrow"][kept]]
    paths = statistics.overlap.paths[: statistics.relation_count].copy()
    if "overlap_paths" in choices:
        moved = new_steps[choices["overlap_paths"][kept]]
        paths[new_ids[kept]] = np.where((moved < 0).any(2, keepdims=True), -1, moved)
    return {"longest": choices["longest"], "narrow": narrow, "overlap_paths": paths}


def _new_steps(new_ids: Ids, relation_count: int) -> Ids:
    """For each old relation, then each inverse, and last for the step -1."""
    return np.concatenate([new_ids, np.where(new_ids < 0, -1, new_ids + relation_count), [-1]])
