"""Learning from a teacher's scores."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from toys import SMALL, batch_at, gradients_of, split_towns, towns, weights

import intse
from intse import IntseError
from intse.models.weights import new_model
from intse.progress import silent
from intse.settings import Settings, teaching
from intse.storage import parts
from intse.storage.folder import Folder
from intse.storage.saved import SavedRun
from intse.training import distillation, holdout, teacher_trial
from intse.training.batch import on_device
from intse.training.data import TrainingData
from intse.training.planning import circumstances_of, settings_for
from intse.training.step import TrainStep
from intse.training.validation import Validator

TAUGHT = {**SMALL, "teacher_dimension": 16}


@pytest.mark.parametrize("candidates", [0, 8])
def test_the_network_learns_the_teachers_softmax_and_the_teacher_stays_as_it_is(candidates):
    graph = split_towns()
    chosen = {"candidates": candidates, "batch_size": 8, "micro_batches": 1, "precision": "float32"}
    settings = settings_for(graph, {**TAUGHT, **chosen})
    train_step = TrainStep(
        new_model(graph, settings), TrainingData.of(graph), settings, distillation.Distillation
    )
    teacher, network = train_step.objective.teacher, deepcopy(train_step.model)
    for weight in teacher.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    found = gradients_of(train_step, batch := batch_at(train_step.batches, 0))

    batch = on_device(batch, train_step.device)
    offsets = batch.chances.log() if candidates else 0
    ours, theirs = (
        m(batch.entities, batch.relations, batch.candidates) - offsets for m in (network, teacher)
    )
    (batch.weights @ F.cross_entropy(ours, theirs.softmax(1), reduction="none")).backward()
    expected = {name: weight.grad.to_dense() for name, weight in network.named_parameters("model")}
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("width", [8, 32])  # narrower than the network, and wider
def test_entities_that_the_teacher_puts_together_start_together(width):
    graph = split_towns()
    settings, data = settings_for(graph, {**SMALL, "teacher_dimension": width}), TrainingData.of(graph)
    teacher = distillation.initial_teacher(data, settings)
    teacher["entities.weight"][1] = teacher["entities.weight"][0]
    rows = distillation.started_from_teacher(teacher, data, settings)["entities.weight"]
    assert rows[0] == pytest.approx(rows[1], abs=1e-5)
    assert rows[0] != pytest.approx(rows[2], abs=1e-2)
    assert rows.std() == pytest.approx(0.1, rel=0.01)


def test_a_taught_network_learns_and_the_run_keeps_no_teacher(tmp_path):
    run = intse.train(towns(), tmp_path, **TAUGHT, steps=150)
    assert run.evaluate().mrr > 2 * run.evaluate().popularity.mrr
    assert SavedRun(tmp_path).weights.keys() == new_model(run.graph, run.settings).state_dict().keys()
    assert parts.CHECKPOINT not in Folder(tmp_path).open()


def test_each_stage_takes_the_teacher_that_the_last_one_left(tmp_path, monkeypatch):
    tables, models, step = [], [], TrainStep.run

    def watched(train_step, *given):
        teacher = getattr(train_step.objective, "teacher", train_step.model)
        models.append(train_step.settings.model)
        tables.append(teacher.entities.vectors().clone())
        result = step(train_step, *given)
        tables.append(teacher.entities.vectors().clone())
        return result

    monkeypatch.setattr(TrainStep, "run", watched)
    intse.train(towns(), tmp_path, **TAUGHT, steps=20, refit_share=0.2, teacher_share=0.25)
    assert models == ["complex"] * 4 + ["intse"] * 12 + ["complex"] + ["intse"] * 3
    assert all(map(torch.equal, tables[1:-1:2], tables[2::2], strict=True))
    assert [not torch.equal(*pair) for pair in zip(tables[::2], tables[1::2], strict=True)] == [
        model == "complex" for model in models
    ]


def test_a_run_stopped_while_its_teacher_trains_resumes_to_the_same_weights(tmp_path, monkeypatch):
    settings, step = {**TAUGHT, "steps": 20, "checkpoint_seconds": 0}, TrainStep.run

    def failing(train_step, number, rate):
        return step(train_step, number, rate) if number < 3 else 1 / 0

    with monkeypatch.context() as patched:
        patched.setattr(TrainStep, "run", failing)
        with pytest.raises(ZeroDivisionError):
            intse.train(towns(), tmp_path / "run", **settings)
    with pytest.raises(IntseError, match="no trained weights yet"):
        intse.load(tmp_path / "run")
    resumed = intse.train(towns(), tmp_path / "run", resume=True)
    assert weights(resumed) == weights(intse.train(towns(), tmp_path / "unbroken", **settings))


def test_an_odd_width_is_refused_before_anything_is_saved(tmp_path):
    with pytest.raises(IntseError, match="even dimension"):
        intse.train(towns(), tmp_path / "run", teacher_dimension=7)
    assert not (tmp_path / "run").exists()


@pytest.fixture
def small_graphs_are_taught(monkeypatch):
    monkeypatch.setattr(teaching, "gains_from_teacher", lambda *_: True)
    monkeypatch.setattr(teacher_trial, "_LEAST_STEPS", 5)


@pytest.mark.usefixtures("small_graphs_are_taught")
@pytest.mark.parametrize(("of_rescal", "is_taught"), [(0.1, True), (0.25, True), (0.27, False)])
def test_a_trial_declines_a_teacher_that_lags_far_behind_rescal(of_rescal, is_taught, tmp_path, monkeypatch):
    def mrr(validator, *_):
        return of_rescal if isinstance(validator.step.model, teacher_trial.Rescal) else 0.2

    monkeypatch.setattr(Validator, "mrr", mrr)
    run = intse.train(split_towns(), tmp_path, **SMALL, steps=4)
    assert (run.settings.teacher_dimension > 0, run.settings.smoothing == 0) == (is_taught, is_taught)
    assert Folder(tmp_path).open().record["state"]["trial_seconds"] > 0


@pytest.mark.parametrize(("are_shifts", "suits"), [(True, True), (False, False)])
def test_a_teacher_suits_relations_that_commute_and_no_others(are_shifts, suits):
    """Each relation leads from every group of entities to another: round a ring, or at random."""
    rng, groups = np.random.default_rng(0), np.arange(40)
    leads_to = np.array([np.roll(groups, n) if are_shifts else rng.permutation(groups) for n in range(12)])
    heads, relations, members = rng.integers([400, 12, 10], size=(10_000, 3)).T
    tails = leads_to[relations, heads % 40] + 40 * members
    facts = [(f"e{h}", f"r{r}", f"e{t}") for h, r, t in zip(heads, relations, tails, strict=True)]
    graph = holdout.held_out(intse.read(facts), {})
    trial = TrainingData.of(graph), Settings(), circumstances_of(graph), torch.device("cpu"), silent
    assert teacher_trial.teacher_suits(*trial) == suits


@pytest.mark.usefixtures("small_graphs_are_taught")
def test_a_teacher_that_the_user_asks_for_has_no_trial(tmp_path):
    run = intse.train(split_towns(), tmp_path, **SMALL, teacher_dimension=8, time_limit=0.2)
    assert run.settings.teacher_dimension == 8
    assert Folder(tmp_path).open().record["state"]["trial_seconds"] == 0


def test_a_teacher_by_1_vs_all_keeps_its_rate_until_the_end_and_the_network_its_own(tmp_path, monkeypatch):
    rates, run = {"complex": [], "intse": []}, TrainStep.run

    def noting(step, number, rate):
        rates[step.settings.model].append(rate)
        return run(step, number, rate)

    monkeypatch.setattr(TrainStep, "run", noting)
    chosen = {"regime": "1-vs-all", "steps": 40, "teacher_share": 0.5, "learning_rate": 0.019}
    intse.train(split_towns(), tmp_path, **TAUGHT | chosen)
    # Each is that of its step's middle: the last three are 0.125, 0.075 and 0.025 from the end.
    assert rates["complex"] == pytest.approx(
        [0.1] * 17 + [0.1 * left / 0.15 for left in (0.125, 0.075, 0.025)]
    )
    assert rates["intse"][:3] == pytest.approx([0.0095, 0.0185, 0.0175])


def test_a_teacher_by_1_vs_all_learns_the_held_out_facts_by_whole_queries(tmp_path, monkeypatch):
    stages, run = {}, TrainStep.run

    def noting(step, number, rate):
        if step.settings.model == "complex":
            stages.setdefault((step.settings.regime, step.settings.optimizer), []).append(rate)
        return run(step, number, rate)

    monkeypatch.setattr(TrainStep, "run", noting)
    intse.train(towns(), tmp_path, **TAUGHT | {"regime": "1-vs-all", "steps": 80})
    assert list(stages) == [("1-vs-all", "adagrad"), ("1-n", "adam")]
    assert max(stages["1-n", "adam"]) == pytest.approx(0.1 * 0.25 * 0.3, rel=0.1)


def test_the_stage_on_every_fact_starts_from_the_weights_that_were_measured(tmp_path, monkeypatch):
    validated, refit_started, run = [], [], TrainStep.run

    def ever_worse(validator, *_):
        validated.append(validator.step.model.entities.vectors().clone())
        return 1 / len(validated)

    def watched(step, number, rate):
        if number == 0 and not len(step.data.valid) and step.settings.model == "intse":
            refit_started.append(step.model.entities.vectors().clone())
        return run(step, number, rate)

    monkeypatch.setattr(Validator, "mrr", ever_worse)
    monkeypatch.setattr(TrainStep, "run", watched)
    intse.train(towns(), tmp_path, **TAUGHT, steps=80)
    assert len(validated) > 1
    assert torch.equal(refit_started[0], validated[0])


def test_a_run_that_stopped_while_its_teacher_trained_beside_it_goes_on_from_that_teacher(
    tmp_path, monkeypatch
):
    teachers, step = [], TrainStep.run

    def watched(train_step, number, rate):
        teacher = getattr(train_step.objective, "teacher", train_step.model)
        teachers.append(teacher.entities.vectors().clone())
        return step(train_step, number, rate) if len(teachers) != 15 else 1 / 0

    monkeypatch.setattr(TrainStep, "run", watched)
    with pytest.raises(ZeroDivisionError):
        intse.train(split_towns(), tmp_path, **TAUGHT, steps=20, checkpoint_seconds=0)
    folder = Folder(tmp_path).open()
    newer = "teacher_share", "teacher_rate", "micro_batches", "by_relation"  # than 0.4.0
    folder.commit({"settings": {k: v for k, v in folder.record["settings"].items() if k not in newer}}, {})

    assert intse.train(split_towns(), tmp_path, resume=True).summary()["steps"] == 14 + 20
    assert torch.equal(teachers[14], teachers[15])


IMITATING = {**SMALL, "filters": 8, "dimension": 32, "teacher_dimension": 32}


def test_a_network_that_holds_its_teacher_follows_it_to_every_fact(tmp_path, monkeypatch):
    teachers, step = [], TrainStep.run

    def watched(train_step, *given):
        teachers.append(getattr(train_step.objective, "teacher", None))
        return step(train_step, *given)

    monkeypatch.setattr(TrainStep, "run", watched)
    run = intse.train(towns(), tmp_path, **IMITATING, steps=100, refit_share=0.5, learning_rate=1e-9)
    entities, relations, _ = torch.from_numpy(run.graph.facts).T
    first = next(teacher for teacher in teachers if teacher is not None)
    errors = [
        (run.model(entities, relations) - one(entities, relations)).std() for one in (teachers[-1], first)
    ]
    assert errors[0] < 0.25 * teachers[-1](entities, relations).std()
    assert errors[0] < errors[1]


def test_such_a_run_resumes_to_the_same_weights_from_the_start_of_its_last_stage(tmp_path, monkeypatch):
    settings, step = {**IMITATING, "steps": 40}, TrainStep.run

    def failing(train_step, *given):
        is_last_stage = train_step.settings.model == "intse" and not len(train_step.data.valid)
        return 1 / 0 if is_last_stage else step(train_step, *given)

    with monkeypatch.context() as patched:
        patched.setattr(TrainStep, "run", failing)
        with pytest.raises(ZeroDivisionError):
            intse.train(towns(), tmp_path / "run", **settings)
    resumed = intse.train(towns(), tmp_path / "run", resume=True)
    assert weights(resumed) == weights(intse.train(towns(), tmp_path / "unbroken", **settings))
