"""Learning from a teacher's scores."""

from copy import deepcopy

import pytest
import torch
from torch.nn import functional as F
from toys import SMALL, split_towns, towns

import intse
from intse import IntseError
from intse.models.weights import new_model
from intse.settings import recipe
from intse.storage import parts
from intse.storage.folder import Folder
from intse.storage.saved import SavedRun
from intse.training import distillation
from intse.training.batch import on_device
from intse.training.data import TrainingData
from intse.training.planning import settings_for
from intse.training.step import TrainStep
from intse.training.validation import Validator

TAUGHT = {**SMALL, "teacher_dimension": 16}


def dense_gradients(module):
    return {name: weight.grad.to_dense() for name, weight in module.named_parameters()}


@pytest.mark.parametrize("candidates", [0, 8])
def test_the_network_learns_from_the_teacher_and_the_teacher_from_the_facts(candidates):
    graph = split_towns()
    chosen = {"candidates": candidates, "batch_size": 8, "precision": "float32", "gate_dropout": 0}
    settings = settings_for(graph, {**TAUGHT, **chosen, "penalty": 0, "relation_loss": 0})
    train_step = TrainStep(
        new_model(graph, settings), TrainingData.of(graph), settings, distillation.Distillation
    )
    for weight in train_step.objective.teacher.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    network, teacher = deepcopy(train_step.model), deepcopy(train_step.objective.teacher)
    batch = on_device(train_step.batches.at(0), train_step.device)
    train_step.find_gradients(batch)

    offsets = batch.chances.log() if candidates else 0
    ours, theirs = (
        m(batch.entities, batch.relations, batch.candidates) - offsets for m in (network, teacher)
    )
    facts = torch.zeros_like(ours).index_put_((batch.rows, batch.columns), batch.shares)
    for scores, targets in ((ours, theirs.detach().softmax(1)), (theirs, facts)):
        (batch.weights @ F.cross_entropy(scores, targets, reduction="none")).backward()
    torch.testing.assert_close(dense_gradients(train_step.model), dense_gradients(network))
    torch.testing.assert_close(dense_gradients(train_step.objective.teacher), dense_gradients(teacher))


def test_a_taught_network_learns_and_the_run_keeps_no_teacher(tmp_path):
    run = intse.train(towns(), tmp_path, **TAUGHT, steps=150)
    assert run.evaluate().mrr > 2 * run.evaluate().popularity.mrr
    assert SavedRun(tmp_path).weights.keys() == new_model(run.graph, run.settings).state_dict().keys()
    assert parts.CHECKPOINT not in Folder(tmp_path).open()


def test_the_stage_on_every_fact_keeps_the_same_teacher(tmp_path, monkeypatch):
    tables, step = [], TrainStep.run

    def watched(train_step, *given):
        tables.append(train_step.objective.teacher.entities.weight.detach().clone())
        result = step(train_step, *given)
        tables.append(train_step.objective.teacher.entities.weight.detach().clone())
        return result

    monkeypatch.setattr(TrainStep, "run", watched)
    intse.train(towns(), tmp_path, **TAUGHT, steps=20)
    assert len(tables) == 40
    assert all(map(torch.equal, tables[1::2], tables[2::2]))


def test_an_odd_width_is_refused_before_anything_is_saved(tmp_path):
    with pytest.raises(IntseError, match="even dimension"):
        intse.train(towns(), tmp_path / "run", teacher_dimension=7)
    assert not (tmp_path / "run").exists()


@pytest.fixture
def small_graphs_are_taught(monkeypatch):
    monkeypatch.setattr(recipe, "affordable_teacher", lambda *_: 16)
    monkeypatch.setattr(distillation, "_LEAST_STEPS", 5)


@pytest.mark.usefixtures("small_graphs_are_taught")
@pytest.mark.parametrize(
    ("strong", "light", "network", "expected"),
    [(0.3, 0.31, 0.35, (16, 0.08)), (0.3, 0.32, 0.42, (16, 0.024)), (0.3, 0.32, 0.43, (0, 0))],
)
def test_a_trial_chooses_the_penalty_or_no_teacher(strong, light, network, expected, tmp_path, monkeypatch):
    mrrs = {0.08: strong, 0.024: light, 0: network}
    monkeypatch.setattr(Validator, "mrr", lambda self, *_: mrrs[round(self.step.settings.penalty, 3)])
    run = intse.train(split_towns(), tmp_path, **SMALL, time_limit=0.2)
    assert (run.settings.teacher_dimension, run.settings.penalty) == pytest.approx(expected)
    assert (run.settings.first_cycle == 0) == (run.settings.penalty == 0.08)
    assert (run.settings.smoothing > 0) == (run.settings.teacher_dimension == 0)
    state = Folder(tmp_path).open().record["state"]
    assert state["seconds"] == pytest.approx(state["trial_seconds"] + state["stage_seconds"])


@pytest.mark.usefixtures("small_graphs_are_taught")
def test_a_teacher_that_the_user_asks_for_has_no_trial(tmp_path):
    run = intse.train(split_towns(), tmp_path, **SMALL, teacher_dimension=8, time_limit=0.2)
    assert (run.settings.teacher_dimension, run.settings.penalty) == (8, 0.08)
    assert Folder(tmp_path).open().record["state"]["trial_seconds"] == 0


def test_the_stage_on_every_fact_starts_from_the_weights_that_were_measured(tmp_path, monkeypatch):
    validated, refit_started, run = [], [], TrainStep.run

    def ever_worse(validator, *_):
        validated.append(validator.step.model.entities.vectors().clone())
        return 1 / len(validated)

    def watched(step, number, rate):
        if number == 0 and not len(step.data.valid):
            refit_started.append(step.model.entities.vectors().clone())
        return run(step, number, rate)

    monkeypatch.setattr(Validator, "mrr", ever_worse)
    monkeypatch.setattr(TrainStep, "run", watched)
    intse.train(towns(), tmp_path, **TAUGHT, steps=40)
    assert len(validated) > 1
    assert torch.equal(refit_started[0], validated[0])
