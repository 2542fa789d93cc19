"""What a probability means, and what may shape it."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from toys import SMALL, split_towns, towns

import intse
from intse import evidence
from intse.models import MODELS
from intse.rerank import learning, sample, shortlisting
from intse.storage import parts
from intse.storage.folder import Folder


def stored(run):
    folder = Folder(run.path).open()
    return {part: folder.read(part) for part in parts.MEASURED if part in folder}


def triples(results):
    return [(row.head, row.relation, row.tail) for row in results]


def chances(results):
    return np.array([row.probability for row in results])


def random_facts(count, entities, relations=3):
    rows = np.random.default_rng(0).integers([entities, relations, entities], size=(count, 3))
    return sorted({(f"e{h}", f"r{r}", f"e{t}") for h, r, t in rows})


def clubs(people=200):
    """Each member of a club attends all ten of its events, so every missing fact is plain to see."""
    return [(f"p{n}", "attends", f"club{n % 10}.event{e}") for n in range(people) for e in range(10)]


def some_hidden(facts, share):
    lots = np.random.default_rng(0).random(len(facts))
    return [fact for fact, lot in zip(facts, lots, strict=True) if lot >= share], {
        fact for fact, lot in zip(facts, lots, strict=True) if lot < share
    }


def test_other_test_facts_or_none_give_the_same_probabilities(train):
    graph = split_towns()
    splits = {name: graph.label(graph.split(name)) for name in ("train", "valid", "test")}
    mirrored = [(tail, relation, head) for head, relation, tail in splits["train"][:40]]
    rivals = [(head, "speaks", "trade0") for head, _, _ in splits["valid"]]
    asked = list(product(graph.entities.labels[::3], graph.relations.labels, graph.entities.labels[::2]))
    asked = [fact for fact in asked if fact[0] != fact[2]]
    first, *others = (
        chances(train({**splits, "test": test}).score(asked))
        for test in (splits["test"], rivals + mirrored, None)
    )
    for other in others:
        assert other.tolist() == first.tolist()


@pytest.mark.parametrize("holdout", [0.1, 0.3])
@pytest.mark.parametrize(("stated", "expected"), [(0.1, 0.9), (0.05, 0.47)])
def test_facts_hidden_from_outside_come_back_at_their_probability(holdout, stated, expected, train):
    """A tenth is missing. If the user says a twentieth, only half of those candidates can be right."""
    given, hidden = some_hidden(clubs(), 0.1)
    found = train(given, holdout=holdout, missing_share=stated, batch_size=128).suggest(top=len(hidden))
    assert len(hidden.intersection(triples(found))) > 0.9 * len(hidden)
    assert chances(found).mean() == pytest.approx(expected, rel=0.25)


@pytest.mark.parametrize("queries", [60, 30])
def test_probabilities_add_up_to_the_missing_facts_even_from_a_sample_of_queries(queries, train, monkeypatch):
    monkeypatch.setattr(sample, "_MOST_QUERIES", queries)
    facts = random_facts(300, 20)
    splits = {"train": [fact for row, fact in enumerate(facts) if row % 4], "valid": facts[::4]}
    found = train(splits, steps=5, missing_share=0.2).suggest(top=1200)
    assert chances(found).sum() == pytest.approx(len(facts) / 4, rel=0.2)


@pytest.mark.parametrize("held", range(0, 400, 100))
def test_one_validation_fact_gives_no_confidence_in_a_random_graph(held, train):
    facts = random_facts(500, 60)
    run = train({"train": facts[:held] + facts[held + 1 :], "valid": [facts[held]]})
    assert run.suggest(top=1)[0].probability < 0.1


def test_a_relation_with_no_validation_facts_gets_probabilities_that_add_up_too(train):
    graph, gap = split_towns(), ("person30", "works_in", "trade0")
    facts = [fact for fact in graph.label(graph.train) if fact != gap]
    found = train({"train": facts, "valid": graph.label(graph.valid)}).suggest("works_in", top=5000)
    assert triples(found)[0] == gap
    assert found[0].probability > 0.05
    assert chances(found).sum() < 2 * 0.05 * 47


def test_a_run_that_is_updated_keeps_its_probabilities(train):
    given, _ = some_hidden(clubs(), 0.05)
    parent = train([fact for row, fact in enumerate(given) if row % 50], batch_size=128, steps=150)
    grown = [*given, ("p0", "admires", "p1")]  # the new relation takes the first id
    child = train(grown, init_from=parent, batch_size=128, steps=None)
    asked = triples(child.suggest("attends", top=50))
    ratios = chances(child.score(asked)) / chances(parent.score(asked))
    assert ratios.min() > 0.5
    assert ratios.max() < 2
    assert 0 < child.score([("p2", "admires", "p3")])[0].probability < 0.1


def test_a_missing_mirror_image_is_the_safest_bet(train):
    pairs = {tuple(sorted(pair)) for pair in np.random.default_rng(0).integers(40, size=(110, 2)).tolist()}
    facts = [(f"e{a}", "borders", f"e{b}") for pair in sorted(pairs) for a, b in (pair, pair[::-1]) if a != b]
    (best,) = train(facts[1:], holdout=0.2).suggest(top=1)
    assert (best.head, best.relation, best.tail) == facts[0]
    assert best.probability > 0.8


@pytest.mark.parametrize("width", [8, 1000])
def test_the_figures_with_evidence_are_those_of_the_order_that_predict_gives(width, train, monkeypatch):
    monkeypatch.setattr(shortlisting, "_MOST_WIDTH", width)
    run = train(split_towns(), steps=5)
    ranks = []
    for side in (2, 0):
        for fact in run.graph.test:
            # As if this fact alone were missing.
            others = run.graph.test[(run.graph.test != fact).any(1)]
            blind = intse.load(run.path)
            blind.graph = replace(run.graph, test=others)
            (labels,) = run.graph.label(fact[None])
            answers = blind.predict(*(None if at == side else labels[at] for at in range(3)), top=66)
            ranks.append([(a.head, a.relation, a.tail) for a in answers].index(labels) + 1)
    assert run.evaluate().with_evidence.mrr == pytest.approx(np.mean(1 / np.array(ranks)), abs=0.002)
    assert run.evaluate().with_evidence.mrr > run.evaluate().mrr


def test_the_network_keeps_its_own_figures(run, uncalibrated):
    figures = run.evaluate().to_dict()
    assert figures.pop("with_evidence").keys() == figures.keys()
    assert figures == uncalibrated.evaluate().to_dict()
    assert "with evidence" in run.evaluate()._repr_html_()


def test_without_test_facts_calibration_is_judged_on_validation_facts(train, coast):
    assert sum(row.count for row in train(replace(coast, test=coast.test[:0])).calibration()) > 0


def test_evidence_that_ranks_worse_than_the_network_does_not_set_the_order(train, monkeypatch):
    monkeypatch.setattr(learning, "reranked", lambda _, __, network_ranks, was_learnt: network_ranks + 1)
    run = train(split_towns(), steps=5)
    answers = run.predict(relation="speaks", tail="language1", top=30)
    assert [row.score for row in answers] == sorted((row.score for row in answers), reverse=True)
    assert run.evaluate().with_evidence.mr == run.evaluate().mr


def test_held_out_facts_rank_the_same_in_blocks(run, train, coast, monkeypatch):
    monkeypatch.setattr(evidence, "_CANDIDATES_AT_ONCE", 1)
    assert stored(train(coast))[parts.RANKS] == stored(run)[parts.RANKS]


def test_the_caller_s_modes_change_no_answer(train):
    run = train(towns(), holdout=0.2)
    expected = run.predict("person0", "near"), run.suggest(), run.similar("town0")
    try:
        torch.set_default_dtype(torch.float64)
        with torch.autocast("cpu", torch.bfloat16), torch.inference_mode():
            run = intse.load(run.path)
            assert (run.predict("person0", "near"), run.suggest(), run.similar("town0")) == expected
    finally:
        torch.set_default_dtype(torch.float32)


def test_an_interrupted_stage_is_redone_to_the_same_bytes(run, coast, tmp_path):
    def interrupt(update):
        if update.task == "Fitting the re-ranker":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        intse.train(coast, tmp_path, **{**SMALL, "evidence": True}, steps=60, progress=interrupt)
    stopped = intse.load(tmp_path)
    assert parts.RERANKER not in stored(stopped)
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
    assert stored(intse.train(coast, first.path, resume=True))[parts.RERANKER] != before[parts.RERANKER]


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
        {"train": ["a r b", "b r c"], "valid": ["a r c"], "test": ["a r c"]},
    ],
)
def test_the_smallest_graphs_get_probabilities(splits, train):
    run = train({split: [tuple(fact.split()) for fact in facts] for split, facts in splits.items()}, steps=2)
    facts = run.score(run.graph.label(run.graph.train)) + run.suggest() + run.doubts()
    assert all(0 <= fact.probability <= 1 for fact in facts)
    assert run.evaluate("valid").with_evidence.mr >= 1


def test_the_refit_leaves_the_total_of_the_probabilities_at_the_stated_share(train):
    """Most of the training comes after calibration here, and changes every score."""
    given, _ = some_hidden(clubs(20), 0.3)
    found = train(given, holdout=0.2, refit_share=0.9, steps=100).suggest(top=20_000)
    assert chances(found).sum() == pytest.approx(len(given) * 0.05 / 0.95, rel=0.3)
