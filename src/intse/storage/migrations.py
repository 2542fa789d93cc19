"""Older run folders, brought up to the present format in memory. The next commit writes it."""

from typing import Any

import numpy as np

from intse.graph.graph import Arrays

FORMAT = 3

Manifest = tuple[dict[str, Any], dict[str, str]]  # the record, and each part's file

# The features of a format 1 re-ranker, which did not store their names.
_OF_QUERIES = (
    *("answers", "degree", "roles", "role_size", "unanswered", "best_plausibility", "mean_plausibility"),
    *("best_trait", "log_best_trait", "trait_sum", "trait_count", "best_peer", "peer_votes", "peer_share"),
)
_OF_PATHS = (
    "best",
    "log_best1",
    "log_best2",
    "log_best3",
    "sum",
    "weighted_sum",
    "noisy_or",
    "count",
    "rules",
)


def migrated(version: int, record: dict[str, Any], files: dict[str, str]) -> Manifest:
    if not record:
        return record, files
    if version == 1:
        record, files = _from_format_1(record, files)
    return _with_teacher_first(record), files


def _with_teacher_first(record: dict[str, Any]) -> dict[str, Any]:
    """A run that stopped while its teacher trained beside it starts that stage again, from both."""
    settings, state = record.get("settings", {}), record.get("state", {})
    stage = {"fit": "teach", "refit": "reteach"}.get(state.get("stage"))
    if not stage or not settings.get("teacher_dimension") or "teacher_share" in settings:
        return record
    restarted = {**state, "stage": stage, "stage_steps": 0, "stage_seconds": 0.0}
    return {**record, "state": restarted, "starts_trained": state["steps"] > 0}


def _from_format_1(record: dict[str, Any], files: dict[str, str]) -> Manifest:
    state = dict(record["state"])
    if state["stage"] == "measure":
        state["stage"] = "evaluate"
    renamed = {"judge.safetensors": "reranker.safetensors"}
    if not state["steps"]:  # it kept untrained weights as if they could answer
        renamed["weights.safetensors"] = "initial.safetensors"
    return {**record, "state": state}, {renamed.get(part, part): name for part, name in files.items()}


def migrated_reranker(arrays: Arrays, counts: Arrays, validation_facts: int) -> Arrays:
    """An older one gives the same probabilities in today's arrays."""
    if "most_odds" in arrays:
        arrays = _reranker_of_format_1(arrays, counts, validation_facts)
    return with_feature_weights(arrays)


def with_feature_weights(reranker: Arrays) -> Arrays:
    """Before format 3, a relation had no weights of its own for the features. Zeros change nothing."""
    if "relations" not in reranker:
        return reranker
    _, feature_count, hidden_count = reranker["first"].shape
    lacking = hidden_count + feature_count - reranker["relations"].shape[2]
    return {**reranker, "relations": np.pad(reranker["relations"], [(0, 0), (0, 0), (0, lacking)])}


def _reranker_of_format_1(arrays: Arrays, counts: Arrays, validation_facts: int) -> Arrays:
    names = ["narrow.score", "wide.score", "relation_size", "self_loop"]
    names += [f"{direction}.{name}" for name in _OF_QUERIES for direction in ("narrow", "wide")]
    names += [
        f"paths{length}.{name}" for length in range(2, counts["longest"].item() + 1) for name in _OF_PATHS
    ]
    names += ["direct_link"]
    # It capped the odds softly, which is a ceiling on the probability and a small shift.
    most_odds, relation_count = arrays["most_odds"].item(), arrays["relations"].shape[1]
    return {
        **{name: array for name, array in arrays.items() if name != "most_odds"},
        "feature_names": np.frombuffer("\n".join(names).encode(), np.uint8),
        "prior": np.zeros(len(names), np.float32),
        "trust": np.ones(relation_count, np.float32),
        "offsets": np.full(relation_count, np.log1p(1 / most_odds)),
        "ceiling": np.array(most_odds / (most_odds + 1)),
        "sharpness": np.array(1),
        "shortlist_width": np.array(256),
        "improves_order": np.array(True),
        "validation_facts": np.array(validation_facts),
        "missing_share": np.array(0.05),
    }
