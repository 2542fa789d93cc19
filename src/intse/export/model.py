"""A trained model as files for other programs: its embeddings, their labels, and its scorer."""

import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from intse.export.onnx import write_scorer
from intse.graph.graph import Graph, Vocabulary
from intse.hardware import ordinary_torch
from intse.io.staging import refuse_existing, staged
from intse.models import Model
from intse.models.table import Table

_LABELS, _SCORER = "labels.json", "scorer.onnx"
_TABLES = [f"{table}.{suffix}" for table in ("entities", "relations") for suffix in ("parquet", "npy")]


@ordinary_torch()
def export_model(model: Model, graph: Graph, out: str | os.PathLike[str], onnx: bool) -> list[Path]:
    """Write every file or none, and return their paths."""
    folder = Path(out).expanduser()
    for name in (*_TABLES, _LABELS, *[_SCORER] * onnx):
        refuse_existing(folder / name, "Choose another folder with --out.")
    with staged(folder) as scratch:
        if onnx:
            write_scorer(model, scratch / _SCORER)
        _write_table(model.entities, graph.entities, scratch / "entities")
        _write_table(model.relations, graph.relations, scratch / "relations")
        labels = {"entities": list(graph.entities.labels), "relations": list(graph.relations.labels)}
        (scratch / _LABELS).write_text(json.dumps(labels, ensure_ascii=False), encoding="utf-8")
        return [folder / path.name for path in sorted(scratch.iterdir())]


def _write_table(table: Table, vocabulary: Vocabulary, stem: Path) -> None:
    vectors = table.vectors().cpu().numpy()
    ids = np.arange(len(vectors))
    # Relations come twice over, the second time as their inverses.
    labels = list(vocabulary.labels) * (len(vectors) // len(vocabulary))
    columns = {"id": ids, "label": labels}
    if vocabulary.names:
        columns["name"] = [vocabulary.names.get(label) for label in labels]
    if vocabulary.kind == "relation":
        columns["inverse"] = ids >= len(vocabulary)
    if (biases := table.biases()) is not None:
        columns["bias"] = biases.detach().cpu().numpy()
    columns["embedding"] = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    pyarrow.parquet.write_table(pa.table(columns), stem.with_suffix(".parquet"))
    np.save(stem.with_suffix(".npy"), vectors)
