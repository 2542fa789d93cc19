"""Training on a sample of the entities, and updating only their rows."""

import numpy as np
import pytest
import synthetic
import torch
from torch import nn
from toys import SMALL, batch_at, gradients_of, split_towns, usable

import intse
from intse.hardware import Workers
from intse.models import MODELS
from intse.models.table import Table
from intse.models.weights import new_model
from intse.settings import Settings
from intse.training.batch import Batch, touched_entities
from intse.training.batches import QueryBatches
from intse.training.data import TrainingData
from intse.training.gradients import RowGradient
from intse.training.optimizer import Optimizer
from intse.training.planning import settings_for
from intse.training.step import TrainStep

SAMPLED = {
    **SMALL,
    "micro_batches": 1,
    "dimension": 36,
    "candidates": 6,
    "batch_size": 6,
    "negatives": 2,
    "precision": "float32",
}


def train_step(**chosen):
    graph = split_towns()
    settings = settings_for(graph, usable(**SAMPLED | chosen))
    torch.manual_seed(0)
    return TrainStep(new_model(graph, settings), TrainingData.of(graph), settings)


@pytest.mark.parametrize("model", MODELS)
def test_only_the_rows_of_a_batch_change(model):
    taught = train_step(model=model, row_rate=1)
    before = taught.model.entities.weight.detach().clone()
    taught.run(0, 0.01)
    changed = np.flatnonzero((taught.model.entities.weight != before).any(1))
    assert changed.tolist() == touched_entities(batch_at(taught.batches, 0), len(before)).tolist()
    assert len(changed) < len(before) / 2


@pytest.mark.parametrize("model", sorted(MODELS.keys() - {"conv-transe"}))  # it normalises the rows it sees
def test_their_gradients_are_those_of_the_whole_table(model, monkeypatch):
    gradients = []
    for by_rows in (False, True):
        taught = train_step(model=model, candidate_dropout=0, row_rate=1)
        taught.learners[0].generator.manual_seed(0)
        batch = batch_at(taught.batches, 0)
        with monkeypatch.context() as patched:
            if not by_rows:
                patched.setattr(Batch, "row_ids", None)
            gradients.append(gradients_of(taught, batch))
    torch.testing.assert_close(*gradients)


def test_a_row_moves_by_its_gradient_over_the_root_of_its_mean_square():
    table = Table(3, 2)
    nn.init.ones_(table.weight)
    settings = Settings(row_rate=2, embedding_decay=1)
    optimizer = Optimizer(nn.ModuleList([table]), settings, torch.float32, table)
    for gradient in ([1.0, -1], [7.0, 7]):  # mean squares of 1 and 49, so the roots are 1 and then 5
        halves = [{"0.weight": RowGradient(torch.tensor([1]), torch.tensor([gradient]) / 2)}] * 2
        optimizer.step(halves, 0.1, Workers(2))
    moved = [0.9 * (0.9 - 0.2) - 0.28, 0.9 * (0.9 + 0.2) - 0.28]
    torch.testing.assert_close(table.weight.detach(), torch.tensor([[1, 1], moved, [1, 1]]))


@pytest.mark.parametrize("by_relation", [False, True])
def test_each_entity_is_a_candidate_about_as_often_as_the_correction_says(by_relation):
    facts = np.column_stack(synthetic.fact_ids(400, 2000))
    settings = Settings(candidates=60, batch_size=60, micro_batches=2, by_relation=by_relation)
    batches = QueryBatches(TrainingData((400, synthetic.RELATIONS), facts), settings)
    stood_for = np.zeros(400)  # each time that it is drawn, it stands for 1 / chance
    for step in range(2000):
        for batch in (make() for make in batches.micro_batches_at(step)):
            assert len(batch.candidates) == batches.candidate_count
            stood_for[batch.candidates] += 1 / batch.chances / 4000
    assert stood_for == pytest.approx(1, abs=0.2)
    assert stood_for.mean() == pytest.approx(1, abs=0.02)


def test_a_hub_costs_a_bounded_number_of_answers_and_all_come_up():
    facts = np.array([[0, 0, tail] for tail in range(1, 2000)])
    settings = Settings(candidates=500, batch_size=8, draw_power=1, loss="softmax")
    batches, marked = QueryBatches(TrainingData((2000, 1), facts), settings), set()
    for step in range(100):
        batch = batch_at(batches, step)
        assert np.bincount(batch.rows).max() <= 256
        marked.update(batch.candidates[batch.columns])
    assert len(marked) == 2000


def test_row_updates_learn_a_generated_graph_far_better_than_popularity(tmp_path):
    settings = {
        **SMALL,
        "dimension": 32,
        "batch_size": 256,
        "micro_batches": 1,
        "candidates": 100,
        "row_rate": 1,
        "start_rounds": 6,
        "steps": 200,
        "teacher_dimension": 0,
    }
    result = intse.train(synthetic.facts(2000, 20_000), tmp_path, **settings).evaluate()
    assert result.mrr > 3 * result.popularity.mrr
