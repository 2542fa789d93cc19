"""Learning from texts, types and vectors. A stand-in that counts words takes the encoder's place."""

import sys
import zlib
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import torch
from toys import SMALL, split_towns, towns, usable, weights

import intse
from intse.errors import IntseError
from intse.graph.graph import Vocabulary
from intse.models import MODELS
from intse.models.texts import TextTable
from intse.rerank.text_features import TextContext, naming, similarities
from intse.rules.statistics import GraphStatistics
from intse.settings.groups import DEFAULT_ENCODER
from intse.side import encoder
from intse.side.new_entities import side_rows
from intse.side.words import hashed_words
from intse.storage.saved import SavedRun

CPU = torch.device("cpu")
FORCED = {**SMALL, "side_trial": False, "side_units": 16, "own_dropout": 0.5, "precision": "float32"}
# Each person is in one fact, so only side information can tell where those who are held out live.
HOMES = [(f"person{person}", "lives_in", f"town{person % 4}") for person in range(80)]
LONERS = {"train": HOMES[:48], "valid": HOMES[48:72], "test": HOMES[72:]}
TEXTS = {person: f"someone, born in {town}" for person, _, town in HOMES}
VECTORS = {f"person{person}": np.eye(4)[person % 4] for person in range(80)}


class WordCounter:
    def __init__(self):
        self.encoded = []

    def encode(self, texts, **options):
        self.encoded += texts
        vectors = torch.zeros(len(texts), 64)
        for vector, text in zip(vectors, texts, strict=True):
            vector[[zlib.crc32(word.encode()) % 64 for word in text.split()]] = 1
        return vectors


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("INTSE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def stand_in(monkeypatch):
    counter = WordCounter()
    monkeypatch.setattr(encoder, "_loaded", lambda name, device: counter)
    return counter


def reasons(run):
    return " / ".join(decision["reason"] for decision in run.summary()["decisions"])


def test_texts_win_their_trial_and_answer_for_entities_in_no_fact(tmp_path, stand_in, monkeypatch):
    run = intse.train(LONERS, tmp_path / "run", texts=TEXTS, steps=60, **SMALL | {"evidence": True})
    assert "texts in the embeddings, for a clear gain" in reasons(run)
    assert run.settings.encoder == DEFAULT_ENCODER
    assert sorted(stand_in.encoded) == sorted(set(TEXTS.values()))
    assert b"text.cosine" in SavedRun(run.path).reranker["feature_names"].tobytes()

    new = side_rows(SavedRun(run.path), Vocabulary("entity", ["ann", "bo"], texts={"ann": TEXTS["person73"]}))
    table, twin = run.model.entities, run.graph.entities.id_of("person73")
    assert new.is_described.tolist() == [True, False]
    torch.testing.assert_close(new.vectors, torch.stack([table.vectors()[twin], torch.zeros(18)]))
    table.append(new.vectors, torch.zeros(2), new.texts)
    table.append(new.vectors[:1], torch.zeros(1))
    cosines = similarities(table.texts, np.arange(84, 87), np.full(3, twin))
    assert cosines == pytest.approx([1, 0, 0], abs=2e-3)

    monkeypatch.setattr(encoder, "_loaded", None)  # a finished run needs no encoder
    assert SavedRun(run.path).ranks["test"][:8].tolist() == [1] * 8
    run = intse.load(run.path)
    assert run.predict("person73", "lives_in", include_known=True)[0].tail == "town1"
    assert "person73" in [
        fact.head for fact in run.predict(None, "lives_in", "town1", top=20, include_known=True)
    ]
    assert (
        run.with_facts([("ann", "lives_in", "town2")]).score([("ann", "lives_in", "town1")])[0].probability
        < 0.5
    )


def test_useless_vectors_lose_their_trial_and_change_nothing(tmp_path):
    graph, rng = split_towns(), np.random.default_rng(0)
    noise = {label: rng.normal(size=5) for label in graph.entities.labels}
    run = intse.train(graph, tmp_path / "with", vectors=noise, steps=30, **SMALL)
    assert "no vectors in the embeddings, for no clear gain" in reasons(run)
    assert weights(run) == weights(intse.train(graph, tmp_path / "without", steps=30, **SMALL))
    new = side_rows(SavedRun(run.path), Vocabulary("entity", ["ann"]), {"ann": noise["town0"]})
    assert new.vectors.any()


def test_the_reranker_takes_only_texts_that_fit_the_validation_facts(tmp_path, stand_in):
    towns_too = {f"town{town}": f"town{town}" for town in range(4)}
    useless = {f"person{person}": f"person{person}" for person in range(80)}
    for name, texts in (("telling", TEXTS), ("useless", useless)):
        run = intse.train(LONERS, tmp_path / name, texts=texts | towns_too, side_units=0, steps=1, **SMALL)
        assert (run.model.entities.texts is None) == (name == "useless")
        assert ("no texts in the re-ranker" in reasons(run)) == (name == "useless")


@pytest.mark.parametrize(
    "model", sorted(name for name in MODELS if MODELS[name].__module__.startswith("intse."))
)
def test_every_model_maps_vectors_to_rows(tmp_path, model):
    chosen = {**FORCED, "dimension": 36, "model": model, "row_rate": len(model) % 2, "candidates": 8}
    run = intse.train(LONERS, tmp_path, vectors=VECTORS, steps=3, **usable(**chosen))
    rows = run.model.entities.vectors()[run.graph.entities.ids(["person72", "person76", "person73"])]
    torch.testing.assert_close(rows[0], rows[1])
    assert (rows[0] - rows[2]).norm() > 0.1 * rows[0].norm() > 0


def test_a_resumed_run_ends_as_an_unbroken_one_does(tmp_path):
    chosen = {**FORCED, "schedule": "constant", "holdout": 0}
    whole = intse.train(towns(), tmp_path / "whole", vectors=VECTORS, steps=8, **chosen)
    intse.train(towns(), tmp_path / "broken", vectors=VECTORS, steps=4, **chosen)
    assert weights(intse.train(towns(), tmp_path / "broken", steps=8, resume=True, **chosen)) == weights(
        whole
    )


def test_a_refitted_run_hands_on_its_vectors_and_map(tmp_path):
    parent = intse.train(HOMES[:60], tmp_path / "parent", vectors=VECTORS, steps=20, **FORCED)
    given = {"person60": VECTORS["person60"]}
    child = intse.train(
        HOMES[:61],
        tmp_path / "child",
        vectors=given,
        init_from=parent,
        steps=1,
        learning_rate=1e-9,
        holdout=0,
    )
    assert child.settings.side_units == 16
    assert child.graph.vectors["person5"].tolist() == [0, 1, 0, 0]
    same = child.graph.entities.ids(parent.graph.entities.labels)
    torch.testing.assert_close(child.model.entities.vectors()[same], parent.model.entities.vectors())
    before, after = (SavedRun(run.path).weights["side_map.output.weight"] for run in (parent, child))
    assert before.any()
    assert after == pytest.approx(before, abs=1e-6)


def test_only_new_texts_are_encoded(stand_in, tmp_path):
    encode = encoder.Encoder("mine", True, CPU).encode_with_cache
    first = encode(["a b", "c"], lambda update: None)
    assert (encode(["c", "d", "a b"], lambda update: None)[[2, 0]] == first).all()
    assert stand_in.encoded == ["c", "a b", "d"]
    for file in (tmp_path / "cache").rglob("*.safetensors"):
        file.write_bytes(b"damaged")
    assert (encode(["a b", "c"], lambda update: None) == first).all()


def test_a_run_cannot_ask_for_an_encoder(tmp_path, stand_in):
    run = intse.train(LONERS, tmp_path / "run", texts=TEXTS, encoder="someone/model", steps=1, **FORCED)
    new = Vocabulary("entity", ["ann"], texts={"ann": "a stranger"})
    with pytest.raises(IntseError, match="naming it with --encoder"):
        side_rows(SavedRun(run.path), new)
    with pytest.raises(IntseError, match="naming it with --encoder"):
        intse.train(LONERS, tmp_path / "child", texts={"town0": "a port"}, init_from=run, steps=1)
    assert side_rows(SavedRun(run.path), new, encoder="someone/model").is_described.all()


def test_texts_that_only_came_along_need_no_encoder(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    graph = intse.read(LONERS)
    graph = replace(graph, entities=replace(graph.entities, texts=TEXTS))
    with caplog.at_level("INFO", "intse"):
        assert intse.train(graph, tmp_path / "rdf", steps=1, **SMALL).settings.encoder == "none"
    assert f"add --encoder {DEFAULT_ENCODER}" in caplog.text
    with pytest.raises(IntseError, match=r'pip install ".\[text\]"'):
        intse.train(LONERS, tmp_path / "given", texts=TEXTS, encoder="absent", steps=1, **SMALL)
    assert not (tmp_path / "given").exists()


def test_names_are_found_in_other_texts():
    words = hashed_words(["sea otter, a mammal that eats crabs", "Crab. A crustacean", "otter", ""])
    found = naming(TextTable(torch.zeros(4, 1), words), np.array([1, 0, 0, 3]), np.array([0, 1, 2, 3]))
    assert found["is_named"].tolist() == [True, False, False, False]
    assert found["is_named_early"][0] == pytest.approx(5**-0.5)
    assert found["name_in_name"].tolist() == [0, 0, 0.5, 0]


def test_an_answer_is_compared_with_neighbours_other_than_itself():
    vectors = torch.tensor([[0, 0], [1, 0], [0.6, 0.8], [0, 1]])
    statistics = GraphStatistics((4, 2), np.array([[0, 0, 1], [0, 1, 2]]), {})
    context = TextContext(TextTable(vectors, hashed_words([""] * 4)), statistics)
    facts = np.array([[0, 0, 2], [0, 0, 1], [0, 1, 3]])
    assert context.likeness_to_answers(facts) == pytest.approx([0.6, 0, 0.8])
    assert context.likeness_to_neighbours(facts)[0] == pytest.approx([1.6 / 3.2**0.5, 0.6, 0.8 / 3.2**0.5])


def test_vectors_are_read_in_every_layout(saved, tmp_path):
    lists = pa.table({"id": [0, 1], "label": ["town0", "town1"], "embedding": [[1, 0.5], [-2, 3]]})
    pyarrow.parquet.write_table(lists, tmp_path / "lists.parquet")
    for source in (
        saved("id,x,y\ntown0,1,0.5\nelsewhere,7,7\ntown1,-2,3e0\n", "wide.csv"),
        saved("town0\t[1, 0.5]\ntown1\t-2 3\n", "cells.tsv"),
        saved('{"id": "town0", "v": [1, 0.5]}\n{"id": "town1", "v": [-2, 3]}\n', "lines.jsonl"),
        tmp_path / "lists.parquet",
        pa.table({"id": ["town0", "town1"], "x": [1, -2], "y": [0.5, 3]}),
        {"town0": [1, 0.5], "town1": np.array([-2, 3])},
    ):
        vectors = intse.read(HOMES, vectors=source).vectors
        assert {label: row.tolist() for label, row in vectors.items()} == {
            "town0": [1, 0.5],
            "town1": [-2, 3],
        }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("town0\t1\t2\ntown1\t3\tnan\n", "line 2, column 3: expected finite numbers"),
        ("town0\t1\t2\ntown1\t3\n", "line 2, column 3: expected finite numbers"),
        ("town0\t1 2\ntown1\t3 4 5\n", "line 2: found 3 numbers, expected 2"),
        ("town0\t1\ntown0\t2\n", "already has another vector"),
        ("elsewhere\t1\n", "no vector for a label of this graph"),
    ],
)
def test_bad_vectors_are_refused(saved, content, message):
    with pytest.raises(IntseError, match=message):
        intse.read(HOMES, vectors=saved(content))


def test_the_real_encoder_puts_like_texts_together():
    pytest.importorskip("sentence_transformers")
    before = torch.get_rng_state()
    try:
        otter, beaver, tax = encoder.Encoder(DEFAULT_ENCODER, True, CPU).encode(
            ["otter, a river mammal", "beaver, a rodent that builds dams", "income tax"]
        )
    except IntseError as error:
        pytest.skip(str(error))
    assert otter.shape == (384,)
    assert otter @ beaver > otter @ tax + 0.2
    assert torch.equal(torch.get_rng_state(), before)
