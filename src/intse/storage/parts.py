"""What a run folder holds, to and from bytes."""

import hashlib
import json
import mmap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from intse.graph.graph import SPLITS, Arrays, Graph, Vocabulary
from intse.storage.folder import Folder

LABELS = "labels.json"
FACTS = "facts.safetensors"
WEIGHTS = "weights.safetensors"
RANKS = "ranks.safetensors"
COUNTS = "counts.safetensors"  # tallies of the facts trained on
JUDGE = "judge.safetensors"  # the re-ranker and its calibration
HISTORY = "history.jsonl"
CHECKPOINT = "checkpoint.safetensors"
MEASURED = (RANKS, COUNTS, JUDGE)  # what goes stale if the model trains on
_MAPPED = (WEIGHTS, CHECKPOINT, COUNTS)  # the largest; each map holds a file open


def pack_arrays(arrays: Arrays) -> bytes:
    return safetensors.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def read_arrays(folder: Folder, part: str) -> Arrays:
    """The arrays of a part; none if the run does not have it."""
    if part not in folder:
        return {}
    return _views(folder.map(part)) if part in _MAPPED else safetensors.load(folder.read(part))


def _views(content: mmap.mmap) -> Arrays:
    """The library maps a file only for PyTorch, which opening a run should not have to import."""
    start = 8 + int.from_bytes(content[:8], "little")
    data = np.frombuffer(content, np.uint8, offset=start)
    return {
        name: data[slice(*entry["data_offsets"])].view(_dtype(entry["dtype"])).reshape(entry["shape"])
        for name, entry in json.loads(content[8:start]).items()
    }


def _dtype(name: str) -> str:
    """From such as F32 to NumPy's <f4."""
    return "?" if name == "BOOL" else f"<{name[0].lower()}{int(name[1:]) // 8}"


def pack_graph(graph: Graph) -> dict[str, bytes]:
    labels = {
        vocabulary.kind: {"labels": list(vocabulary.labels), "names": dict(vocabulary.names)}
        for vocabulary in (graph.entities, graph.relations)
    }
    return {
        LABELS: json.dumps(labels, ensure_ascii=False).encode(),
        FACTS: pack_arrays({split: graph.split(split).astype(np.int32) for split in SPLITS}),
    }


def read_graph(folder: Folder) -> Graph:
    labels = json.loads(folder.read(LABELS))
    facts = read_arrays(folder, FACTS)
    train, valid, test = (facts[split].astype(np.int64) for split in SPLITS)
    entities, relations = (Vocabulary(kind, **labels[kind]) for kind in ("entity", "relation"))
    return Graph(entities, relations, train, valid, test)


def describe_data(graph: Graph) -> dict[str, Any]:
    """Counts, and a checksum that depends on the facts but not on the file that they came in."""
    digest = hashlib.sha256(json.dumps([list(graph.entities.labels), list(graph.relations.labels)]).encode())
    for split in SPLITS:
        digest.update(graph.split(split).astype("<i8").tobytes())
    counts = {f"{split}_facts": len(graph.split(split)) for split in SPLITS}
    sizes = {"entities": len(graph.entities), "relations": len(graph.relations)}
    return {**sizes, **counts, "checksum": digest.hexdigest()[:16]}


def pack_history(events: Iterable[Mapping[str, Any]]) -> bytes:
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def read_history(folder: Folder) -> list[dict[str, Any]]:
    return [json.loads(line) for line in folder.read(HISTORY).splitlines()] if HISTORY in folder else []
