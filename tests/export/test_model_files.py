import json
import sys

import numpy as np
import onnxruntime
import pyarrow.parquet
import pytest
import torch

import intse
from intse.export.model import export_model
from intse.models import MODELS
from intse.models.weights import new_model
from intse.settings import Architecture

GRAPH = intse.read(
    [(f"e{n}", f"r{n % 3}", f"e{n + 1}") for n in range(8)], names={"e0": "First", "r1": "second"}
)


def untrained(name="intse", **changes):
    """A small model whose every weight and statistic matters to its scores."""
    torch.manual_seed(0)
    settings = {"dimension": 12, "filters": 4, "kernel": 3, **MODELS[name].defining, **changes}
    model = new_model(GRAPH, Architecture(model=name, **settings)).eval().requires_grad_(False)
    for key, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor += 0.3 * (torch.rand_like if key.endswith("running_var") else torch.randn_like)(tensor)
    return model


VARIANTS = [{"padding": "zero", "permutations": 2}, {"padding": "circular", "attention": "sknet"}]


@pytest.mark.parametrize(
    ("name", "changes"), [*((name, {}) for name in MODELS), *(("intse", changes) for changes in VARIANTS)]
)
def test_onnx_runtime_gives_the_models_scores_for_any_batch(name, changes, tmp_path):
    model = untrained(name, **changes)
    export_model(model, GRAPH, tmp_path, onnx=True)
    scorer = (tmp_path / "scorer.onnx").read_bytes()
    session = onnxruntime.InferenceSession(scorer)
    assert session.get_outputs()[0].shape == ["batch", len(GRAPH.entities)]
    for batch in (1, 7):
        entities, relations = torch.arange(batch) + 1, torch.arange(batch) % 6  # inverse relations too
        (scores,) = session.run(["scores"], {"entities": entities.numpy(), "relations": relations.numpy()})
        np.testing.assert_allclose(scores, model(entities, relations), rtol=1e-4, atol=1e-4)
    assert b".py" not in scorer, "a file to share must not hold paths of this machine"


@pytest.mark.parametrize("name", MODELS)
def test_embeddings_line_up_with_their_labels(name, tmp_path):
    model = untrained(name)
    assert export_model(model, GRAPH, tmp_path, onnx=False) == sorted(tmp_path.iterdir())
    labels = json.loads((tmp_path / "labels.json").read_text())
    for kind in ("entities", "relations"):
        weights, vocabulary = getattr(model, kind).weight, getattr(GRAPH, kind)
        table = pyarrow.parquet.read_table(tmp_path / f"{kind}.parquet").to_pydict()
        np.testing.assert_array_equal(np.load(tmp_path / f"{kind}.npy"), weights)
        np.testing.assert_array_equal(table["embedding"], weights)
        assert table["label"][: len(vocabulary)] == labels[kind] == list(vocabulary.labels)


def test_relations_carry_their_names_and_are_followed_by_their_inverses(tmp_path):
    export_model(untrained(), GRAPH, tmp_path, onnx=False)
    table = pyarrow.parquet.read_table(tmp_path / "relations.parquet").to_pydict()
    assert table["name"] == [None, "second", None] * 2
    assert table["inverse"] == [False] * 3 + [True] * 3


def test_an_existing_file_stops_the_whole_export(tmp_path):
    (tmp_path / "labels.json").write_text("mine")
    with pytest.raises(intse.IntseError, match=r"labels\.json already exists"):
        export_model(untrained(), GRAPH, tmp_path, onnx=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_missing_extra_is_named_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(intse.IntseError, match=r"\[onnx\]"):
        export_model(untrained(), GRAPH, tmp_path, onnx=True)
    assert not list(tmp_path.iterdir())
