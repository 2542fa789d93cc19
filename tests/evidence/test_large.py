"""What keeps a large graph within its budgets, tried here by shrinking the budgets."""

import mmap
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from toys import SMALL, towns

import intse
from intse import evidence
from intse.answers import suggestion
from intse.evaluation import measuring
from intse.evaluation.baselines import popularity_ranks
from intse.graph.answers import AnswerIndex
from intse.rerank import sample
from intse.rerank.retrieval import highest_columns
from intse.rerank.search import CandidateSearch

TRAINING = {**SMALL, "steps": 150, "holdout": 0.4, "refit_share": 0, "evidence": True}


@pytest.mark.parametrize(("width", "count"), [(5000, 1), (5000, 10), (6400, 70), (100, 100)])
def test_the_search_by_groups_finds_the_exact_top(width, count):
    rng = np.random.default_rng(width)
    merits, places = rng.normal(size=(9, width)).astype(np.float32), rng.integers(1, count + 1, 9)
    merits[0, -1], merits[1, ::256] = 9, 9 + rng.random(len(merits[1, ::256]))  # left over, and in one group
    merits[2, 3:], merits[3] = -np.inf, 1
    rows, columns, bars = highest_columns(merits, places)
    for row, ordered in enumerate(-np.sort(-merits)):
        best = ordered[: places[row]]
        assert sorted(merits[row, np.unique(columns[rows == row])]) == sorted(best[best > -np.inf])
        assert bars[row] == best[-1]


@pytest.mark.parametrize("seed", range(3))
def test_the_filter_for_some_facts_has_all_their_queries_answers(seed):
    facts = np.random.default_rng(seed).integers([30, 3, 30], size=(200, 3))
    whole, asked = AnswerIndex(facts[2:], 30, 3), facts[:8]
    part = whole.for_ranking(asked)
    for query in ((asked[:, 0], asked[:, 1]), (asked[:, 2], asked[:, 1] + 3)):
        np.testing.assert_array_equal(part.answers_to(*query), whole.answers_to(*query))
    assert len(part) <= 16


def test_longer_training_earns_a_larger_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(measuring, "_LEAST_VALUES", 1)
    monkeypatch.setattr(measuring, "_LEAST_FACTS", 5)
    results = [
        intse.train(
            towns(), tmp_path / str(steps), **{**TRAINING, "steps": steps, "evidence": False}
        ).evaluate()
        for steps in (1, 5)
    ]
    assert [result.sampled_from for result in results] == [30, None]


def test_a_sample_of_validation_facts_is_smaller_where_there_are_test_facts(tmp_path, monkeypatch):
    monkeypatch.setattr("intse.pipeline.affordable_facts", lambda *_: 20)
    monkeypatch.setattr(measuring, "_LEAST_FACTS", 2)
    settings = {**TRAINING, "steps": 1, "evidence": False}
    run = intse.train(towns(), tmp_path / "both", **settings)
    assert [run.evaluate(split).facts for split in ("valid", "test")] == [5, 20]
    untested = intse.train(replace(run.graph, test=run.graph.test[:0]), tmp_path / "valid", **settings)
    assert untested.evaluate("valid").facts == 20


def test_evidence_in_bfloat16_gives_nearly_the_same_probabilities(tmp_path, monkeypatch):
    run = intse.train(towns(), tmp_path, **TRAINING, precision="bfloat16")
    monkeypatch.setattr("intse.pipeline._MANY_FACTS", 1)
    rough, facts = intse.calibrate(run, overwrite=True), run.graph.label(run.graph.test)
    exactly, roughly = ([found.probability for found in each.score(facts)] for each in (run, rough))
    assert exactly != roughly
    assert roughly == pytest.approx(exactly, abs=0.1)
    assert rough.evaluate().mrr == run.evaluate().mrr
    assert rough.evaluate().with_evidence.mrr == pytest.approx(run.evaluate().with_evidence.mrr, abs=0.03)


def test_evidence_is_fitted_and_measured_on_the_sample(tmp_path, monkeypatch):
    monkeypatch.setattr("intse.pipeline.affordable_facts", lambda *_: 20)
    monkeypatch.setattr(sample, "_LACKING_PER_SAMPLED", 0.1)
    monkeypatch.setattr(sample, "_MOST_QUERIES", 100)
    run = intse.train(towns(), tmp_path, **TRAINING)
    result = run.evaluate().with_evidence
    assert (result.facts, result.sampled_from) == (20, 30)
    assert result.mrr > 0.6
    assert 0 < run.predict("person0", "speaks")[0].probability < 1


def test_evidence_that_cannot_fit_in_memory_is_skipped_with_the_reason(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(evidence, "free_memory", lambda _: 0)
    assert intse.train(towns(), tmp_path, **TRAINING).evaluate().with_evidence is None
    assert "free memory" in caplog.text


def test_a_search_of_part_of_the_graph_says_so_everywhere(tmp_path, monkeypatch, caplog):
    run = intse.train(towns(), tmp_path, **{**TRAINING, "evidence": False})
    assert run.suggest().note is None
    monkeypatch.setattr(suggestion, "_MOST_VALUES", 1)
    monkeypatch.setattr(suggestion, "_LEAST_QUERIES", 8)
    monkeypatch.setattr(suggestion, "_MOST_PLANNED", 8)
    found = run.suggest(top=1000)
    assert found.note.startswith("The search covers 8 of ")
    assert found.note in caplog.text
    assert found.note in run.report().read_text("utf-8")
    assert not any(fact.head.startswith("person") and fact.tail.startswith("person") for fact in found)


def test_a_screened_search_finds_the_few_queries_that_lack_an_answer(tmp_path, monkeypatch):
    """Of 600 people, each likes the one that they know. Ten of those facts are missing."""
    facts = [(f"p{n}", "knows", f"q{n}") for n in range(600)]
    facts += [(f"p{n}", "likes", f"q{n}") for n in range(10, 600)]
    facts += [(f"p{n}", "lives_in", f"town{n % 7}") for n in range(600)]
    valid = facts[600::20] + facts[210:600:100]
    run = intse.train({"train": sorted(set(facts) - set(valid)), "valid": valid}, tmp_path, **TRAINING)
    whole = run.suggest(top=10)
    monkeypatch.setattr(suggestion, "_USUAL_VALUES", 1)
    monkeypatch.setattr(suggestion, "_LEAST_QUERIES", 300)
    found = run.suggest(top=10)
    assert (whole.note, found.note[:31]) == (None, "The search covers 300 of 1,788 ")
    missing = {(f"p{n}", "likes", f"q{n}") for n in range(10)}
    for each in (whole, found):
        assert {(fact.head, fact.relation, fact.tail) for fact in each} == missing


def test_weights_are_mapped_and_changing_them_changes_no_file(tmp_path):
    run = intse.train(towns(), tmp_path, **SMALL, steps=2)
    owner = array = run._saved.weights["entities.weight"]
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert isinstance(owner.obj, mmap.mmap)
    assert run.model.entities.weight.data_ptr() == array.ctypes.data
    run.model.entities.weight.detach().zero_()
    assert intse.load(tmp_path).model.entities.weight.any()


def test_a_hub_does_not_multiply_the_memory_that_measuring_and_searching_take(tmp_path):
    """Every held-out fact asks the hub, whose 8,000 answers would each be listed for each of them."""
    facts = [("hub", "r", f"e{n}") for n in range(8000)] + [(f"e{n}", "s", f"e{n + 1}") for n in range(8000)]
    splits = {"train": facts[1000:], "valid": facts[:1000]}
    run = intse.train(splits, tmp_path, **SMALL, steps=1)
    tracemalloc.start()
    popularity_ranks(run._statistics, run.graph.valid, AnswerIndex(run.graph.facts, *run.graph.sizes))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    assert CandidateSearch.plan(run._statistics, np.arange(2), 10_000).widths.max() < 1000
    assert run._statistics.overlap.answers(np.arange(100), np.ones(100, int)).bounds[-1] < 1000


def test_predicting_without_evidence_does_not_import_the_re_ranker(tmp_path):
    intse.train(towns(), tmp_path, **SMALL, steps=1)
    script = "import sys, intse; intse.load(sys.argv[1]).predict('person0', 'near'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    assert "intse.rerank.retrieval" in modules
    assert not {"intse.rerank.model", "intse.rerank.features"} & set(modules)


def test_a_stored_index_gives_the_same_answers_without_sorting_the_facts(tmp_path, monkeypatch):
    plain = intse.train(towns(), tmp_path / "plain", **TRAINING)
    monkeypatch.setattr("intse.rules.statistics._FACTS_TO_STORE_INDEX", 1)
    intse.train(towns(), tmp_path / "stored", **TRAINING)
    added = [("newcomer", *towns()[0][1:])]
    stored = intse.load(tmp_path / "stored")
    with monkeypatch.context() as patched:
        patched.delattr("intse.rules.paths.one_step_walks")
        answers = stored.predict("person0", "speaks")
    assert answers == plain.predict("person0", "speaks")
    assert stored.with_facts(added).predict("newcomer", "speaks") == plain.with_facts(added).predict(
        "newcomer", "speaks"
    )
