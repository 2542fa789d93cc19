"""The re-ranker's parts."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from intse.evaluation import reliability
from intse.graph.answers import AnswerIndex
from intse.progress import silent
from intse.rerank import first_stage, fitting, learning
from intse.rerank.curve import fit_curve, sigmoid
from intse.rerank.examples import for_learning, ranking_examples
from intse.rerank.model import FOLDS, Reranker, folds_of
from intse.rerank.retrieval import Retriever


def test_the_curve_recovers_true_rates_from_distorted_logits():
    rng = np.random.default_rng(0)
    truth = rng.normal(-3, 2, 50_000)
    hidden = rng.random(len(truth)) < sigmoid(truth)
    logits = np.where(truth > -1, 3 * truth + 7, truth + 5)
    fitted = sigmoid(fit_curve(logits, hidden)(logits))
    assert abs(fitted - sigmoid(truth))[truth > 0].mean() < 0.02


@pytest.mark.parametrize("hidden", [[], [0], [0, 1, 2], [7, 8, 9], range(10)])
def test_the_curve_rises_whatever_it_is_fitted_to(hidden):
    logits = np.arange(10.0)
    assert (np.diff(fit_curve(logits, np.isin(logits, hidden))(np.arange(-5.0, 15))) > 0).all()


def test_reliability_is_judged_on_the_top_candidates_alone(monkeypatch):
    monkeypatch.setattr(reliability, "TOP", 3)
    bins = reliability.reliability(np.array([0.01, 1.0, 0.32, 0.38]), np.array([True, True, False, True]))
    assert bins == pytest.approx(np.array([[0.35, 0.5, 2], [1, 1, 1]]))


def test_a_direct_link_never_counts_against_a_fact():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 30)).astype(np.float32)
    arrays = Reranker.untrained(features, ["other"] * 30, np.ones(1), rng).arrays()
    model = Reranker({**arrays, "last": rng.normal(size=arrays["last"].shape).astype(np.float32)})
    logits = []
    for features[:, -1] in (0, 0.5):
        logits.append(model.logits(features, np.zeros(500, np.int64)))
    assert (logits[1] >= logits[0]).all()
    assert (logits[1] > logits[0]).any()


def test_the_first_stage_recovers_the_weights_of_a_linear_re_ranker():
    rng = np.random.default_rng(0)
    signals, weights = rng.normal(size=(200, 30, 4)), np.array([1, -2, 0, 0.5])
    merits = signals @ weights + rng.normal(size=(200, 1))
    merits[:, 20:][rng.random((200, 10)) < 0.5] = -np.inf
    assert first_stage.fit_weights(signals, merits, np.ones(4)) == pytest.approx(weights, abs=0.02)


def test_the_first_stage_gives_every_entity_the_weighted_sum_of_its_signals(run):
    entities, relations = np.tile(np.arange(20), 6), np.repeat(np.arange(6), 20)
    ((_, merits),) = run._scorer.chunks(entities, relations)
    everyone = np.tile(np.arange(20), (120, 1))
    signals = first_stage.signals(run._statistics, entities, relations, everyone, merits.numpy().copy())
    weights = np.random.default_rng(0).normal(size=first_stage.STARTING_WEIGHTS.shape).astype(np.float32)
    first_stage.add_evidence(merits.numpy(), run._statistics, weights, entities, relations)
    by_query = weights[first_stage.directions_of(run._statistics, relations), None]
    assert (signals != 0).any((0, 1)).all()
    assert merits.numpy() == pytest.approx((signals * by_query).sum(2), abs=1e-4)


@pytest.fixture
def lessons(run, monkeypatch):
    """A function that fits afresh, and what the re-ranker is fitted to."""
    calls = []
    monkeypatch.setattr(learning, "fit", lambda *given: calls.append(given))
    valid = run.graph.valid
    learning.learn(run._scorer, run._statistics, valid, valid[:0], 0.05, np.random.default_rng(0), silent)
    start, examples, candidates, sample, *_ = calls[0]

    def fitted(examples, candidates, sample):
        model = Reranker(start.arrays())
        fitting.fit(model, examples, candidates, sample, np.random.default_rng(0), silent)
        return model.arrays()["last"]

    return fitted, examples, candidates, sample


def test_answers_that_missed_their_shortlist_do_not_teach_its_order(lessons):
    fitted, examples, *others = lessons
    listed = np.arange(len(examples.targets)) % 2 == 0
    plain, others_spoilt, own_spoilt = (
        fitted(replace(examples, listed=listed, targets=np.where(kept, examples.targets, 0)), *others)
        for kept in (True, listed, ~listed)
    )
    assert (others_spoilt == plain).all()
    assert (own_spoilt != plain).any()


def test_the_number_of_threads_does_not_change_the_fit(lessons, monkeypatch):
    monkeypatch.setattr(fitting, "_MOST_STEPS", 15)
    fitted, *given = lessons
    before, results = torch.get_num_threads(), []
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            results.append(fitted(*given))
    finally:
        torch.set_num_threads(before)
    assert results[0].any()
    assert (results[0] == results[1]).all()


def test_a_fold_s_model_learns_nothing_from_that_fold(run, lessons):
    fitted, examples, candidates, sample = lessons
    fold = folds_of(run.graph.valid)[0]

    def spoilt(some):
        moved = AnswerIndex(run.graph.valid, 20, 3).holds(some.facts) & (folds_of(some.facts) == fold)
        return replace(some, features=some.features + moved[:, None])

    changed = fitted(examples, spoilt(candidates), replace(sample, candidates=spoilt(sample.candidates)))
    unchanged = (fitted(examples, candidates, sample) == changed).all((1, 2))
    assert unchanged.tolist() == [model == fold for model in range(FOLDS)]


def test_a_sample_of_the_rivals_stands_for_the_whole_shortlist(run):
    retriever = Retriever(run._scorer, run._statistics, run._predictor.known, first_stage.STARTING_WEIGHTS)
    whole = ranking_examples(run.graph.valid, retriever, 12)
    thinned = for_learning(whole, retriever, 5, np.random.default_rng(0))
    assert (whole.weights.sum(1) == 12).all()
    assert (thinned.weights[:, :5].sum(1) == 12).all()
    assert (thinned.facts[thinned.targets] == whole.facts[whole.targets]).all()
    for query in range(len(whole.rivals)):
        shortlist, kept = (each.facts[each.rivals[query]].tolist() for each in (whole, thinned))
        assert kept[0] == shortlist[0]
        is_rival = thinned.weights[query] > 0
        assert [fact in shortlist for fact, used in zip(kept, is_rival, strict=True) if used] == [
            place < 5 for place in np.flatnonzero(is_rival)
        ]
