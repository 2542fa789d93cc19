"""Answers with facts that training never saw."""

import json
import zlib
from dataclasses import replace

import numpy as np
import pytest
import torch
from toys import SMALL, split_towns, towns, weights, with_types_and_false, write_tsv
from typer.testing import CliRunner

import intse
from intse.cli import app
from intse.errors import IntseError
from intse.graph.answers import AnswerIndex
from intse.io import additions
from intse.models.folding import FoldIn, with_room
from intse.side import encoder

ANN = [("ann", "lives_in", "town2"), ("ann", "works_in", "trade2")]
SPEAKS = ("ann", "speaks", "language2")


@pytest.fixture(scope="module")
def typed(train):
    """With no evidence. `person99` is only in a test fact."""
    graph = split_towns()
    splits = {name: graph.label(graph.split(name)) for name in ("train", "valid", "test")}
    splits["test"].append(("person99", "speaks", "language3"))
    return train(with_types_and_false(intse.read(splits, names={"town2": "Bath"})), evidence=False, steps=120)


def test_a_new_entity_can_be_asked_about_and_can_be_an_answer(refitted):
    run = refitted.with_facts(ANN)
    assert run.predict("ann", "speaks")[0].tail == "language2"
    assert run.predict(relation="speaks", tail="language2")[0].head == "ann"
    assert run.explain(*SPEAKS).traits[0].facts[0] in ANN
    assert [row.known for row in run.score([*ANN, SPEAKS])] == [True, True, False]
    assert int(run.similar("ann")[0].entity.removeprefix("person")) % 6 == 2


def test_the_original_run_stays_as_it_is(refitted):
    def state():
        files = {path: path.read_bytes() for path in refitted.path.iterdir()}
        return files, weights(refitted), list(refitted.predict("person0", "speaks")), refitted.graph.sizes

    before = state()
    run = refitted.with_facts([*ANN, ("person0", "speaks", "language1")])
    assert run.evaluate().mrr == refitted.evaluate().mrr
    with pytest.raises(IntseError, match="original run"):
        run.review([{"head": "ann", "relation": "speaks", "tail": "language2", "verdict": "accept"}])
    assert state() == before
    with pytest.raises(IntseError, match="ann"):
        refitted.predict("ann", "speaks")


def test_chained_calls_equal_one_and_paths_run_through_new_entities(run):
    facts = [("seal", "lives_in", "cove"), ("cove", "holds", "crab")]
    once, chained = run.with_facts(facts), run.with_facts(facts[:1]).with_facts(facts[1:])
    assert list(chained.predict("seal", "eats")) == list(once.predict("seal", "eats"))
    assert once.explain("seal", "eats", "crab").paths[0].facts == facts


def test_a_fact_between_trained_entities_is_evidence(run):
    fact = ("otter", "eats", "food0")
    extended = run.with_facts([("bay0", "holds", "food0")])
    assert [("otter", "lives_in", "bay0"), ("bay0", "holds", "food0")] in [
        path.facts for path in extended.explain(*fact).paths
    ]
    assert extended.score([fact])[0].probability > run.score([fact])[0].probability


def test_a_negated_row_is_never_offered(refitted):
    header = ("head", "relation", "tail", "negated")
    rows = [dict(zip(header, (*fact, fact == SPEAKS), strict=True)) for fact in (*ANN, SPEAKS)]
    run = refitted.with_facts(rows)
    assert "language2" not in [answer.tail for answer in run.predict("ann", "speaks", top=100)]
    assert run.with_facts([SPEAKS]).score([SPEAKS])[0].known


def test_unknown_relations_and_too_many_facts_are_refused(run, monkeypatch):
    with pytest.raises(IntseError, match="lives_in"):
        run.with_facts([("seal", "live_in", "bay0")])
    with pytest.raises(IntseError, match="without texts"):
        run.with_facts(texts={"seal": "a sea mammal"})
    monkeypatch.setattr(additions, "MOST_ADDED", 2)
    with pytest.raises(IntseError, match="At most 2"):
        run.with_facts([("seal", "eats", "crab")]).with_facts([("a", "eats", "crab"), ("b", "eats", "crab")])


def test_a_new_entity_gets_the_type_that_its_facts_suggest(typed):
    run = typed.with_facts([("ann", "lives_in", "Bath"), ("bo", "works_in", "trade1")], types={"bo": "Town"})

    def answers(relation, tail, **options):
        return {answer.head for answer in run.predict(None, relation, tail, top=100, **options)}

    assert run.score(ANN[:1])[0].known
    assert answers("speaks", "language2", type="person") & {"ann", "bo"} == {"ann"}
    assert answers("near", "town0") & {"ann", "bo"} == {"bo"}


def test_an_entity_that_was_only_in_a_test_fact_is_new(typed):
    assert typed.score([("person99", "works_in", "trade3")])[0].score is None
    run = typed.with_facts([("person99", "lives_in", "town3"), ("ann", "lives_in", "town3")])
    np.testing.assert_allclose(run.embeddings()["person99"], run.embeddings()["ann"], atol=1e-5)
    assert run.predict("person99", "works_in")[0].tail == "trade3"


@pytest.mark.parametrize("model", ["distmult", "conv-transe", "transe"])
def test_a_folded_row_is_nearest_to_those_of_entities_with_the_same_facts(model, tmp_path):
    own = {name: SMALL[name] for name in ("dimension", "batch_size", "evidence")}
    run = intse.train(towns(), tmp_path, model=model, steps=100, holdout=0, **own)
    graph = replace(run.graph, entities=run.graph.entities.extended(["ann"]))
    grown = with_room(run.model, len(graph.entities))
    fold_in = FoldIn(run.model, AnswerIndex(graph.train, *run.graph.sizes))
    fold_in.write_rows(grown, graph.entities.ids(["ann"]), graph.ids(ANN))
    rows = grown.entities.vectors()
    assert torch.equal(rows[:-1], run.model.entities.vectors())
    assert (
        int(graph.entities.labels[(rows[:-1] - rows[-1]).norm(dim=1).argmin()].removeprefix("person")) % 6
        == 2
    )


def test_probabilities_match_hit_rates_and_pass_to_a_child(train):
    """Seven in ten speak their town's language. Nothing tells which."""
    rng = np.random.default_rng(0)
    facts = [
        (
            head,
            relation,
            f"language{rng.integers(6)}" if relation == "speaks" and rng.random() < 0.36 else tail,
        )
        for head, relation, tail in towns(people=300)
    ]
    run = train(facts, holdout=0.4, target="speaks")
    newcomers = [
        ("new" + head, relation, tail) for head, relation, tail in towns(6)[6:] if relation != "speaks"
    ]
    queries = [(f"newperson{n}", "speaks", "?") for n in range(6)]
    for each in (run, train(facts, init_from=run, steps=5, target="speaks", holdout=0)):
        best = each.with_facts(newcomers).predict(queries=queries, top=1)
        assert np.mean([answer.probability for answer in best]) == pytest.approx(0.7, abs=0.15)


class WordCounter:
    def encode(self, texts, **options):
        vectors = torch.zeros(len(texts), 64)
        for vector, text in zip(vectors, texts, strict=True):
            vector[[zlib.crc32(word.encode()) % 64 for word in text.split()]] = 1
        return vectors


@pytest.mark.parametrize("side_units", [0, 16])
def test_a_new_entity_with_a_text_needs_no_facts(side_units, train, tmp_path, monkeypatch):
    monkeypatch.setenv("INTSE_CACHE", str(tmp_path))
    monkeypatch.setattr(encoder, "_loaded", lambda name, device: WordCounter())
    texts = {f"person{n}": f"born in town{n % 6}" for n in range(48)}
    side = (
        {"side_units": side_units, "side_trial": False, "own_dropout": 0.5}
        if side_units
        else {"side_units": 0}
    )
    splits = {"train": towns(), "test": [("cy", "speaks", "language0")]}
    run = train(splits, texts=texts | {"cy": "born in town3"}, evidence=False, **side)
    run = run.with_facts(texts={"ann": "born in town4"})
    run = run.with_facts([("bo", "lives_in", "town1"), ("cy", "lives_in", "town3")])
    assert run.predict("cy", "works_in")[0].tail == "trade3"
    assert [run.predict(name, "speaks")[0].tail for name in ("ann", "bo")] == ["language4", "language1"]


def test_the_commands_take_a_file_of_facts(refitted, tmp_path):
    given, asked = write_tsv(tmp_path / "new.tsv", ANN), write_tsv(tmp_path / "asked.tsv", [SPEAKS])

    def answer(command, *arguments):
        line = [command, str(refitted.path), *arguments, "--with", str(given), "--json"]
        return json.loads(CliRunner().invoke(app, line, catch_exceptions=False).stdout)

    (best,) = answer("predict", "--head=ann", "--relation=speaks", "--top=1")
    (scored,) = answer("score", str(asked))
    explained = answer("explain", "--head=ann", "--relation=speaks", "--tail=language2")
    assert best["tail"] == "language2"
    assert [scored["probability"], explained["probability"]] == pytest.approx(
        [best["probability"]] * 2, rel=1e-4
    )
