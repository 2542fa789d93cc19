from dataclasses import replace

import numpy as np
import pytest
import torch
from toys import SMALL, split_towns

import intse
from intse import evidence as stage
from intse.graph.answers import AnswerIndex
from intse.models import MODELS
from intse.rerank import calibration, fitting
from intse.rerank import model as reranker
from intse.rerank import sample as pool
from intse.rerank.features import DIRECT
from intse.rules.mirrors import count_mirrors
from intse.storage import parts
from intse.storage.folder import Folder


def stored(run):
    folder = Folder(run.path).open()
    return {part: folder.read(part) for part in parts.MEASURED if part in folder}


def test_the_curve_recovers_true_rates_from_distorted_logits():
    rng = np.random.default_rng(0)
    truth = rng.normal(-3, 2, 50_000)
    hidden = rng.random(len(truth)) < calibration.sigmoid(truth)
    logits = np.where(truth > -1, 3 * truth + 7, truth + 5)
    fitted = calibration.sigmoid(calibration.log_odds(calibration.fit_curve(logits, hidden, 1), logits))
    assert abs(fitted - calibration.sigmoid(truth))[truth > 0].mean() < 0.02


@pytest.mark.parametrize("hidden", [[], [0], [0, 1, 2], [7, 8, 9], range(10)])
def test_the_curve_rises_whatever_it_is_fitted_to(hidden):
    logits = np.arange(10.0)
    curve = calibration.fit_curve(logits, np.isin(logits, hidden), 1)
    assert (np.diff(calibration.log_odds(curve, np.arange(-5.0, 15))) > 0).all()


@pytest.mark.parametrize(("count", "ceiling"), [(1, 2 / 3), (8, 9 / 10)])
def test_a_few_hidden_facts_cannot_justify_certainty(count, ceiling):
    logits = np.arange(20.0)
    curve = calibration.fit_curve(logits, logits >= 20 - count, 1)
    assert calibration.sigmoid(calibration.log_odds(curve, np.array([1000.0]))) == pytest.approx([ceiling])


def test_reliability_is_judged_on_the_top_candidates_alone(monkeypatch):
    monkeypatch.setattr(calibration, "TOP", 3)
    bins = calibration.reliability(np.array([0.01, 1.0, 0.32, 0.38]), np.array([True, True, False, True]))
    assert bins == pytest.approx(np.array([[0.35, 0.5, 2], [1, 1, 1]]))


def test_a_direct_link_never_counts_against_a_fact():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 30)).astype(np.float32)
    weights = fitting.untrained(features, 1, True, rng)
    weights["last"] = rng.normal(size=weights["last"].shape).astype(np.float32)
    logits = []
    for features[:, DIRECT] in (0, 0.5):
        logits.append(reranker.fold_logits(weights, features, np.zeros(500, np.int64)))
    assert (logits[1] >= logits[0]).all()


def test_twins_that_were_hidden_together_count_as_hidden_one_at_a_time():
    def couples(numbers):
        return [
            fact for n in numbers for fact in ((f"a{n}", "married", f"b{n}"), (f"b{n}", "married", f"a{n}"))
        ]

    graph = intse.read(
        {"train": [*couples(range(10)), ("a0", "married", "b1")], "valid": couples(range(10, 13))}
    )
    known, hidden = (AnswerIndex(facts, len(graph.entities), 1) for facts in (graph.facts, graph.valid))
    assert count_mirrors(graph, known, hidden, 1)["mirror_odds"].tolist() == [6 / (1 + 1)]


def test_a_missing_mirror_image_is_the_safest_bet(train):
    pairs = {tuple(sorted(pair)) for pair in np.random.default_rng(0).integers(40, size=(110, 2)).tolist()}
    facts = [(f"e{a}", "borders", f"e{b}") for pair in sorted(pairs) for a, b in (pair, pair[::-1]) if a != b]
    (best,) = train(facts[1:], holdout=0.2).suggest(top=1)
    assert (best.head, best.relation, best.tail) == facts[0]
    assert best.probability > 0.8


def test_the_figures_with_evidence_are_those_of_the_order_that_predict_gives(train):
    """The shortlist here is shorter than the list of entities."""
    run = train(split_towns(), steps=5)
    ranks = []
    for side in (2, 0):
        for fact in run.graph.test:
            # As if this fact alone were missing.
            others = run.graph.test[(run.graph.test != fact).any(1)]
            blind = intse.load(run.path)
            blind.graph = replace(run.graph, test=others)
            (labels,) = run.graph.label(fact[None])
            answers = blind.predict(*(None if at == side else labels[at] for at in range(3)), top=48)
            ranks.append([(a.head, a.relation, a.tail) for a in answers].index(labels) + 1)
    assert run.evaluate().with_evidence.mr == pytest.approx(np.mean(ranks))
    assert run.evaluate().with_evidence.mrr > run.evaluate().mrr


def test_the_network_keeps_its_own_figures(run, uncalibrated):
    figures = run.evaluate().to_dict()
    assert figures.pop("with_evidence").keys() == figures.keys()
    assert figures == uncalibrated.evaluate().to_dict()
    assert "with evidence" in run.evaluate()._repr_html_()


def test_test_facts_teach_nothing(run, train, coast):
    """Without them, the same rules are counted. They are only kept from being rivals."""
    untested = train(replace(coast, test=coast.test[:0]))
    assert stored(untested)[parts.COUNTS] == stored(run)[parts.COUNTS]
    assert sum(row.count for row in untested.calibration()) > 0


@pytest.fixture
def lessons(run, monkeypatch):
    """What the re-ranker is fitted to."""
    calls, fit = [], fitting.fit
    monkeypatch.setattr(fitting, "fit", lambda *given: calls.append(given) or fit(*given))
    stage._Stage(run._scorer, run.graph, run._saved.ranks, 0, lambda _: None).run()
    return calls[0]


def test_answers_that_missed_their_shortlist_do_not_teach_its_order(lessons):
    start, contests, found, _, progress = lessons
    listed = np.arange(len(contests.targets)) % 2 == 0

    def fitted(targets):
        changed = replace(contests, listed=listed, targets=targets)
        return fitting.fit(start, changed, found, np.random.default_rng(0), progress)["last"]

    plain = fitted(contests.targets)
    assert (fitted(np.where(listed, contests.targets, 0)) == plain).all()
    assert (fitted(np.where(listed, 0, contests.targets)) != plain).any()


def test_a_fold_s_model_learns_nothing_from_that_fold(run, lessons):
    start, contests, found, _, progress = lessons
    fold = reranker.folds_of(run.graph.valid)[0]

    def spoilt(examples):
        facts, features = examples.candidates.facts, examples.candidates.features
        moved = AnswerIndex(run.graph.valid, 20, 3).holds(facts) & (reranker.folds_of(facts) == fold)
        return replace(examples, candidates=replace(examples.candidates, features=features + moved[:, None]))

    plain, changed = (
        fitting.fit(start, *examples, np.random.default_rng(0), progress)["last"]
        for examples in ((contests, found), (spoilt(contests), spoilt(found)))
    )
    assert (plain == changed).all((1, 2)).tolist() == [model == fold for model in range(reranker.FOLDS)]


def test_evidence_that_does_not_help_is_left_out(run, monkeypatch):
    """The first attempt, with evidence, is made to rank everything last."""
    ranks, verdicts = stage._Stage._ranks, iter([100])
    monkeypatch.setattr(
        stage._Stage, "_ranks", lambda *given, **how: ranks(*given, **how) + next(verdicts, 0)
    )
    fitted = stage._Stage(run._scorer, run.graph, run._saved.ranks, 0, lambda _: None).run().reranker
    assert np.isinf(fitted["spread"][DIRECT])


def test_validation_facts_beyond_those_that_teach_are_ranked_too(run, monkeypatch):
    monkeypatch.setattr(stage, "_FACTS_AT_ONCE", 1)
    ranks = stage._Stage(run._scorer, run.graph, run._saved.ranks, 0, lambda _: None).run().ranks
    assert {name: len(some) for name, some in ranks.items()} == {"valid.evidence": 8, "test.evidence": 4}
    assert all(((some >= 1) & (some <= 20)).all() for some in ranks.values())


@pytest.mark.parametrize("queries", [60, 30])
def test_probabilities_add_up_to_the_hidden_facts_even_from_a_sample_of_queries(queries, train, monkeypatch):
    monkeypatch.setattr(pool, "_MOST_QUERIES", queries)
    rng = np.random.default_rng(0)
    facts = sorted({(f"e{h}", f"r{r}", f"e{t}") for h, r, t in rng.integers([20, 3, 20], size=(300, 3))})
    run = train({"train": [fact for row, fact in enumerate(facts) if row % 4], "valid": facts[::4]}, steps=5)
    candidates = run.suggest(top=1200) + run.score(facts[::4])
    assert sum(fact.probability for fact in candidates) == pytest.approx(len(facts[::4]), rel=0.15)


def test_an_interrupted_stage_is_redone_to_the_same_bytes(run, coast, tmp_path):
    def interrupt(update):
        if update.task == "Fitting the re-ranker":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        intse.train(coast, tmp_path, **{**SMALL, "evidence": True}, steps=60, progress=interrupt)
    stopped = intse.load(tmp_path)
    assert stored(stopped) == {}
    assert stopped.suggest(top=1)[0].probability is None
    torch.manual_seed(123)
    assert stored(intse.train(coast, tmp_path, resume=True)) == stored(run)


def test_extending_a_run_drops_its_stale_evidence(train, coast):
    def interrupt(update):
        raise KeyboardInterrupt

    first = train(coast, schedule="constant", steps=10)
    before = stored(first)
    with pytest.raises(KeyboardInterrupt):
        intse.train(coast, first.path, resume=True, steps=40, progress=interrupt)
    assert stored(first) == {}
    assert stored(intse.train(coast, first.path, resume=True))[parts.JUDGE] != before[parts.JUDGE]


@pytest.mark.parametrize("model", MODELS)
def test_every_model_gets_probabilities(model, coast, tmp_path):
    answers = intse.train(coast, tmp_path, model=model, steps=2, dimension=32).predict("otter", "eats")
    chances = [answer.probability for answer in answers]
    assert chances == sorted(chances, reverse=True)
    assert 0 < chances[-1] < chances[0] < 1


@pytest.mark.parametrize(
    "splits",
    [
        {"train": ["a r b"], "valid": ["b r a"]},
        {"train": ["a r a"], "valid": ["b s c"], "test": ["d t d"]},
        {"train": ["a r b", "b r a", "a r a"], "valid": ["b r b"]},  # nothing is left to be a rival
        {"train": ["a r b", "b r c"], "valid": ["a r b"], "test": ["a r b"]},
    ],
)
def test_the_smallest_graphs_get_probabilities(splits, train):
    run = train({split: [tuple(fact.split()) for fact in facts] for split, facts in splits.items()}, steps=2)
    facts = run.score(run.graph.label(run.graph.facts)) + run.suggest() + run.doubts()
    assert all(0 <= fact.probability <= 1 for fact in facts)
    assert run.evaluate("valid").with_evidence.mr >= 1


def test_the_re_ranker_learns_nothing_from_test_facts(tmp_path):
    graph = split_towns()
    splits = {name: graph.label(graph.split(name)) for name in ("train", "valid", "test")}
    rivals = [(head, "speaks", "trade0") for head, _, _ in splits["valid"]]
    first, second = (
        intse.train(
            {**splits, "test": test}, tmp_path / name, **{**SMALL, "evidence": True}, steps=50
        )._saved.reranker
        for name, test in (("first", splits["test"]), ("second", rivals))
    )
    learnt = [name for name in first if first[name].ndim == 3]
    assert learnt
    assert all(np.array_equal(first[name], second[name]) for name in learnt)
