import itertools
import json
import time

import numpy as np
import pytest
import torch
from toys import SMALL, split_towns, towns, weights

import intse
from intse import IntseError
from intse.evaluation.ranking import rank
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex
from intse.training.planning import settings_for
from intse.training.step import TrainStep
from intse.training.validation import Validator


@pytest.mark.parametrize("preset", ["default", "paper-fb", "paper-wn"])
def test_one_seed_gives_identical_weights_and_metrics(preset, tmp_path):
    first, again, other = (
        intse.train(towns(), tmp_path / name, **SMALL, preset=preset, epochs=3, seed=seed)
        for name, seed in (("first", 5), ("again", 5), ("other", 6))
    )
    assert weights(first) == weights(again) != weights(other)
    assert first.evaluate() == again.evaluate()


def test_the_default_seed_is_recorded(tmp_path):
    intse.train(towns(), tmp_path, **SMALL, steps=1)
    assert json.loads((tmp_path / "run.json").read_text())["record"]["settings"]["seed"] == 0


def test_training_and_loading_leave_the_callers_random_numbers_alone(tmp_path):
    before = torch.get_rng_state()
    intse.train(towns(), tmp_path, **SMALL, steps=1).predict("person0", "speaks")
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("preset", ["default", "paper-fb"])
def test_test_facts_do_not_touch_the_weights(preset, tmp_path):
    graph = split_towns()
    splits = {name: graph.label(graph.split(name)) for name in ("train", "valid", "test")}
    rivals = [(head, "speaks", f"language{n}") for head, _, _ in splits["valid"] for n in range(3)]
    runs = [
        intse.train({**splits, "test": test}, tmp_path / str(len(test)), **SMALL, preset=preset, epochs=12)
        for test in (splits["test"], rivals)
    ]
    assert weights(runs[0]) == weights(runs[1])


def test_a_batch_size_that_leaves_one_example_over_finishes_the_epoch(tmp_path):
    facts = [(f"a{n}", "r", f"b{n}") for n in range(8)]
    run = intse.train(facts, tmp_path, **{**SMALL, "batch_size": 5}, preset="paper-fb", epochs=1, holdout=0)
    assert run.summary()["examples"] == 16


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"batch_size": 1}, "batch_size must be a whole number from 2"),
        ({"dimension": 97, "preset": "paper"}, "2×97 grid.*96, 98"),
        ({"dimension": 97, "model": "conve"}, "194×1 grid.*96"),
        ({"dimension": 97, "model": "complex"}, "96 or 98"),
        ({"dimension": 10**6}, "to 8,192"),
        ({"dimension": 8192, "filters": 4096}, "GB.*--set dimension=4096"),
        ({"dimension": 20.5}, "whole number"),
        ({"learning_rate": "nan"}, "learning_rate must be a number"),
        ({"dimenson": 20}, "Did you mean 'dimension'"),
        ({"model": "intsee"}, "Did you mean 'intse'"),
        ({"preset": "papers"}, "Did you mean 'paper'"),
        ({"attention": "se-net"}, "Did you mean 'senet'"),
        ({"model": "interacte", "attention": "eca"}, "always has attention=none"),
        ({"device": "cuda:99"}, "no device"),
        ({"device": "cuda:0,cuda:1"}, "no device"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(changes, message, tmp_path):
    with pytest.raises(IntseError, match=message):
        intse.train(towns(), tmp_path / "run", **changes)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("model", "dimension"), [*itertools.product(["intse", "conve"], [50, 100]), ("intse", 97)]
)
def test_unusual_dimensions_train_at_that_size(model, dimension, tmp_path):
    run = intse.train(towns(), tmp_path, **{**SMALL, "dimension": dimension}, model=model, steps=2)
    assert run.model.entities.weight.shape[1] == dimension


def test_keywords_override_the_config_file_and_that_the_preset(tmp_path):
    (config := tmp_path / "settings.toml").write_text(
        'preset = "paper-wn"\nreduction = 2\nfilters = 9\nsteps = 1'
    )
    settings = intse.train(towns(), tmp_path / "run", config=config, **SMALL).settings
    assert (settings.learning_rate, settings.reduction, settings.filters, settings.epochs) == (0.001, 2, 4, 0)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("FB15k-237", ("sampled", 0.0001, 128, 200, 96, 9, 4, 0.2, 0.5, 0.5, 500)),
        ("WN18RR", ("1-n", 0.001, 256, 200, 96, 11, 8, 0.2, 0.2, 0.3, 500)),
    ],
)
def test_the_paper_preset_finds_each_benchmarks_published_settings(name, expected, datasets):
    s = settings_for(intse.read(datasets / f"{name}.tar.gz"), {"preset": "paper"})
    shape, dropouts = (
        (s.dimension, s.filters, s.kernel, s.reduction),
        (s.input_dropout, s.channel_dropout, s.hidden_dropout),
    )
    assert (s.regime, s.learning_rate, s.batch_size, *shape, *dropouts, s.epochs) == expected


def test_the_default_recipe_reaches_its_documented_mrr_on_umls(datasets, tmp_path):
    run = intse.train(datasets / "umls.tar.gz", tmp_path, steps=400, evidence=False)
    assert run.evaluate().mrr > 0.90


def test_the_weights_kept_are_the_best_on_validation(tmp_path):
    graph = split_towns()
    run = intse.train(
        graph,
        tmp_path,
        **SMALL,
        preset="paper-wn",
        precision="float32",
        learning_rate=0.5,
        epochs=40,
        patience=3,
    )
    curve = [event["valid_mrr"] for event in run.history]
    assert np.argmax(curve) == len(curve) - 4
    assert curve[-1] < max(curve)
    known = AnswerIndex(np.concatenate([graph.train, graph.valid]), len(graph.entities), len(graph.relations))
    assert np.mean(1 / rank(Scorer(run.model), graph.valid, known)) == pytest.approx(max(curve))


@pytest.mark.parametrize("data", [towns, split_towns])
def test_a_time_limit_holds_the_whole_schedule(data, tmp_path, monkeypatch):
    now, rates, step = [0.0], [], TrainStep.run

    def slow_step(train_step, number, rate):
        now[0] += 0.5
        rates.append(rate)
        return step(train_step, number, rate)

    monkeypatch.setattr(TrainStep, "run", slow_step)
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    run = intse.train(data(), tmp_path, **SMALL, time_limit=50, learning_rate=0.01)
    assert 48 <= run.summary()["seconds"] <= 50
    assert run.summary()["steps"] == len(rates)
    assert max(rates) > 0.009
    assert rates[-1] < 0.0005


def test_a_single_file_is_measured_and_then_learnt_whole(tmp_path, monkeypatch):
    sizes, start = [], TrainStep.__init__
    monkeypatch.setattr(
        TrainStep, "__init__", lambda *given: (sizes.append(len(given[2].train)), start(*given))[1]
    )
    run = intse.train(towns(), tmp_path / "whole", **SMALL, steps=100, holdout=0.2)
    assert sizes == [120, 150]
    assert run.summary()["steps"] == 100

    measured = intse.train(towns(), tmp_path / "part", **SMALL, steps=85, holdout=0.2, refit_share=0)
    assert weights(run) != weights(measured)
    assert run.evaluate().mrr == measured.evaluate().mrr
    assert (run.evaluate().before_refit, measured.evaluate().before_refit) == (True, False)


@pytest.mark.parametrize(("facts", "holdout"), [(towns(), 0), ([("a", "r", "b")], None)])
def test_with_nothing_held_out_it_trains_and_has_no_metrics(facts, holdout, tmp_path):
    run = intse.train(facts, tmp_path, **SMALL, steps=3, holdout=holdout)
    assert (run.summary()["valid"], run.summary()["test"]) == (None, None)
    assert run.predict(*facts[0][:2], include_known=True)
    with pytest.raises(IntseError, match="no metrics"):
        run.evaluate()


def test_a_nan_loss_stops_training_and_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    step = TrainStep.run

    def poisoned(train_step, number, rate):
        return step(train_step, number, float("nan") if number == 4 else rate)

    with monkeypatch.context() as patched:
        patched.setattr(TrainStep, "run", poisoned)
        with pytest.raises(IntseError, match="NaN"):
            intse.train(split_towns(), tmp_path / "run", **SMALL, steps=9, checkpoint_seconds=0)
    assert intse.load(tmp_path / "run").summary()["steps"] == 4
    resumed = intse.train(split_towns(), tmp_path / "run", resume=True)
    assert weights(resumed) == weights(intse.train(split_towns(), tmp_path / "clean", **SMALL, steps=9))


def test_a_budget_past_the_first_cycle_goes_to_a_second_and_the_better_is_kept(tmp_path, monkeypatch):
    rates, step = [], TrainStep.run
    monkeypatch.setattr(TrainStep, "run", lambda *given: (rates.append(given[2]), step(*given))[1])
    settings = {**SMALL, "first_cycle": 40, "learning_rate": 0.01}
    short = intse.train(split_towns(), tmp_path / "short", **settings, steps=40)
    first, rates[:] = rates.copy(), []
    intse.train(split_towns(), tmp_path / "second", **{**settings, "first_cycle": 0}, steps=60)
    second, rates[:] = rates.copy(), []
    long = intse.train(split_towns(), tmp_path / "long", **settings, steps=100)
    assert rates == pytest.approx(first + second)
    (at_restart,) = (event["valid_mrr"] for event in long.history if event["steps"] == 40)
    assert at_restart == short.history[-1]["valid_mrr"]


def test_the_stage_on_every_fact_is_short_if_the_second_cycle_gained_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(Validator, "mrr", lambda *_: 0.5)
    run = intse.train(towns(), tmp_path, **SMALL, first_cycle=17, steps=100)
    assert run.summary()["steps"] == 85 + 3


def test_held_out_facts_that_are_also_in_train_are_left_out_and_counted(tmp_path, caplog):
    graph = split_towns()
    train, valid, test = (graph.label(graph.split(name)) for name in ("train", "valid", "test"))
    clean = intse.train(graph, tmp_path / "clean", **SMALL, steps=10)
    splits = {"train": train, "valid": valid + train[:3], "test": test + train[:20]}
    leaky = intse.train(splits, tmp_path / "leaky", **SMALL, steps=10)
    assert leaky.summary()["also_in_train"] == {"valid": 3, "test": 20}
    assert "also in train: 20 facts" in caplog.text
    assert (leaky.evaluate(), leaky.history[-1]["valid_mrr"]) == (
        clean.evaluate(),
        clean.history[-1]["valid_mrr"],
    )

    copied = intse.train({"train": train, "test": train}, tmp_path / "copied", **SMALL, steps=2)
    assert (copied.summary()["test"], len(copied.graph.train)) == (None, len(train))
