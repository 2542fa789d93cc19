"""Training on a sample of the entities, and updating only their rows."""

from dataclasses import replace

import numpy as np
import pytest
import synthetic
import torch
from torch import nn
from toys import SMALL, split_towns

import intse
from intse.models import MODELS
from intse.models.table import Table
from intse.models.weights import new_model
from intse.settings import Settings
from intse.training.batch import on_device, touched_entities
from intse.training.batches import QueryBatches
from intse.training.data import TrainingData
from intse.training.optimizer import Optimizer
from intse.training.planning import settings_for
from intse.training.step import TrainStep

SAMPLED = {**SMALL, "dimension": 36, "candidates": 6, "batch_size": 6, "negatives": 2, "precision": "float32"}


def train_step(**chosen):
    graph = split_towns()
    settings = settings_for(graph, {**SAMPLED, **chosen})
    torch.manual_seed(0)
    return TrainStep(new_model(graph, settings), TrainingData.of(graph), settings)


@pytest.mark.parametrize("model", MODELS)
def test_only_the_rows_of_a_batch_change(model):
    taught = train_step(model=model, row_rate=1)
    before = taught.model.entities.weight.detach().clone()
    taught.run(0, 0.01)
    changed = np.flatnonzero((taught.model.entities.weight != before).any(1))
    assert changed.tolist() == touched_entities(taught.batches.at(0), len(before)).tolist()
    assert len(changed) < len(before) / 2


@pytest.mark.parametrize("model", sorted(MODELS.keys() - {"conv-transe"}))  # it normalises the rows it sees
def test_their_gradients_are_those_of_the_whole_table(model):
    gradients = []
    for by_rows in (False, True):
        taught = train_step(model=model, candidate_dropout=0)
        batch = taught.batches.at(0)
        touched = touched_entities(batch, taught.model.entity_count) if by_rows else None
        taught.find_gradients(on_device(replace(batch, touched=touched), taught.device))
        gradients.append([weight.grad.to_dense() for weight in taught.model.parameters()])
    torch.testing.assert_close(*gradients)


def test_a_row_moves_by_its_gradient_over_the_root_of_its_mean_square():
    table = Table(3, 2)
    nn.init.ones_(table.weight)
    settings = Settings(row_rate=2, embedding_decay=1)
    optimizer = Optimizer(nn.ModuleList([table]), settings, torch.float32, table)
    for gradient in ([1.0, -1], [7.0, 7]):  # mean squares of 1 and 49, so the roots are 1 and then 5
        table.set_row_gradients(torch.tensor([1]), [torch.tensor([gradient])])
        optimizer.step(0.1)
    moved = [0.9 * (0.9 - 0.2) - 0.28, 0.9 * (0.9 + 0.2) - 0.28]
    torch.testing.assert_close(table.weight.detach(), torch.tensor([[1, 1], moved, [1, 1]]))


def test_each_entity_is_a_candidate_about_as_often_as_the_correction_says():
    facts = np.column_stack(synthetic.fact_ids(400, 2000))
    batches = QueryBatches(
        TrainingData((400, synthetic.RELATIONS), facts), Settings(candidates=60, batch_size=30)
    )
    drawn, said = np.zeros(400), np.zeros(400)
    for step in range(2000):
        batch = batches.at(step)
        assert len(batch.candidates) == batches.candidate_count
        drawn[batch.candidates] += 1 / 2000
        said[batch.candidates] = batch.chances
    assert drawn == pytest.approx(said, abs=0.05)
    assert np.mean(drawn / said) == pytest.approx(1, abs=0.02)


def test_a_hub_costs_a_bounded_number_of_answers_and_all_come_up():
    facts = np.array([[0, 0, tail] for tail in range(1, 2000)])
    settings = Settings(candidates=500, batch_size=8, draw_power=1, loss="softmax")
    batches, marked = QueryBatches(TrainingData((2000, 1), facts), settings), set()
    for step in range(100):
        batch = batches.at(step)
        assert np.bincount(batch.rows).max() <= 256
        marked.update(batch.candidates[batch.columns])
    assert len(marked) == 2000


def test_row_updates_learn_a_generated_graph_far_better_than_popularity(tmp_path):
    settings = {
        **SMALL,
        "dimension": 32,
        "batch_size": 256,
        "candidates": 100,
        "row_rate": 1,
        "start_rounds": 6,
        "steps": 200,
    }
    result = intse.train(synthetic.facts(2000, 20_000), tmp_path, **settings).evaluate()
    assert result.mrr > 3 * result.popularity.mrr
