"""What a run folder holds, to and from bytes."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from intse.graph.graph import SPLITS, Arrays, Graph, Triple, Verdicts, Vocabulary
from intse.graph.releases import Lineage
from intse.storage.folder import Content, Folder, Pieces

LABELS = "labels.json"  # with their names, types and texts
FACTS = "facts.safetensors"
VECTORS = "vectors.safetensors"  # the user's own
SIDE = "side.safetensors"  # texts, types and vectors as one row of numbers for each entity
VERDICTS = "verdicts.json"
LINEAGE = "lineage.json"
HISTORY = "history.jsonl"
INITIAL = "initial.safetensors"  # untrained weights, which never answer
WEIGHTS = "weights.safetensors"
CHECKPOINT = "checkpoint.safetensors"
RANKS = "ranks.safetensors"
COUNTS = "counts.safetensors"  # tallies of the facts trained on
RERANKER = "reranker.safetensors"  # with its calibration
INHERITED = "inherited.safetensors"  # from the evidence of the parent run
MEASURED = (RANKS, COUNTS, RERANKER)  # what goes stale if the model trains on
_MAPPED = (INITIAL, WEIGHTS, CHECKPOINT, COUNTS, SIDE)  # the largest; each map holds a file open


def pack_arrays(arrays: Arrays) -> bytes:
    return b"".join(array_pieces(arrays))


def array_pieces(arrays: Arrays) -> Pieces:
    """A safetensors file, sharing the arrays' memory. The library's own writer would copy them twice."""
    header, data, start = {}, [], 0
    for name in sorted(arrays, key=lambda name: (-arrays[name].itemsize, name)):  # which keeps each aligned
        array = np.asarray(arrays[name], order="C")
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": [start, start + array.nbytes]}
        data.append(array.reshape(-1).view(np.uint8).data)
        start += array.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return [len(text).to_bytes(8, "little"), text, *data]


def unpack_arrays(packed: bytes) -> Arrays:
    return safetensors.load(packed)


def read_arrays(folder: Folder, part: str) -> Arrays:
    """The arrays of a part; none if the run does not have it."""
    if part not in folder:
        return {}
    return _views(folder.map(part)) if part in _MAPPED else safetensors.load(folder.read(part))


def _views(content: Content) -> Arrays:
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


def pack_graph(graph: Graph) -> dict[str, bytes | None]:
    labels = {kind.kind: _described(kind) for kind in (graph.entities, graph.relations)}
    return {
        LABELS: json.dumps(labels, ensure_ascii=False).encode(),
        FACTS: pack_arrays({split: graph.split(split).astype(np.int32) for split in SPLITS}),
        VERDICTS: pack_triples(graph.verdicts),
        VECTORS: _pack_vectors(graph),
    }


def _pack_vectors(graph: Graph) -> bytes | None:
    if not graph.vectors:
        return None
    return pack_arrays(
        {"ids": graph.entities.ids(graph.vectors), "values": np.stack([*graph.vectors.values()])}
    )


def _described(vocabulary: Vocabulary) -> dict[str, Any]:
    tables = {name: dict(getattr(vocabulary, name)) for name in ("names", "types", "texts")}
    return {"labels": list(vocabulary.labels), **tables}


def read_graph(folder: Folder) -> Graph:
    return unpack_graph({part: folder.read(part) for part in (LABELS, FACTS, VERDICTS, VECTORS)})


def unpack_graph(packed: Mapping[str, bytes]) -> Graph:
    labels, facts = json.loads(packed[LABELS]), safetensors.load(packed[FACTS])
    entities, relations = (_vocabulary(kind, **labels[kind]) for kind in ("entity", "relation"))
    train, valid, test = (facts[split].astype(np.int64) for split in SPLITS)
    verdicts, vectors = Verdicts(**_triples(packed.get(VERDICTS))), {}
    if packed.get(VECTORS):
        saved = safetensors.load(packed[VECTORS])
        vectors = {entities.labels[at]: row for at, row in zip(saved["ids"], saved["values"], strict=True)}
    return Graph(entities, relations, train, valid, test, verdicts=verdicts, vectors=vectors)


def _vocabulary(kind: str, types: Mapping[str, list[str]] = {}, **rest: Any) -> Vocabulary:
    return Vocabulary(kind, types={label: tuple(own) for label, own in types.items()}, **rest)


def pack_triples(sets: Verdicts | Lineage) -> bytes | None:
    """None if every set is empty."""
    listed = {name: sorted(triples) for name, triples in vars(sets).items() if triples}
    return json.dumps(listed, ensure_ascii=False).encode() if listed else None


def read_verdicts(folder: Folder) -> Verdicts:
    return Verdicts(**_triples(folder.read(VERDICTS)))


def read_lineage(folder: Folder) -> Lineage:
    return Lineage(**_triples(folder.read(LINEAGE)))


def _triples(packed: bytes | None) -> dict[str, frozenset[Triple]]:
    return {name: frozenset(map(tuple, rows)) for name, rows in json.loads(packed or "{}").items()}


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
    return [json.loads(line) for line in folder.read(HISTORY).splitlines()]
