"""Older run folders, brought up to the present format in memory. The next commit writes it."""

from typing import Any

FORMAT = 2

Manifest = tuple[dict[str, Any], dict[str, str]]  # the record, and each part's file


def migrated(version: int, record: dict[str, Any], files: dict[str, str]) -> Manifest:
    if version == 1 and record:
        record, files = _from_format_1(record, files)
    return record, files


def _from_format_1(record: dict[str, Any], files: dict[str, str]) -> Manifest:
    state = dict(record["state"])
    if state["stage"] == "measure":
        state["stage"] = "evaluate"
    renamed = {"judge.safetensors": "reranker.safetensors"}
    if not state["steps"]:  # it kept untrained weights as if they could answer
        renamed["weights.safetensors"] = "initial.safetensors"
    return {**record, "state": state}, {renamed.get(part, part): name for part, name in files.items()}
