"""Micro-batches on threads of their own."""

import threading

import pytest
import torch
from toys import SMALL, gradients_of, split_towns, towns, usable, weights

import intse
from intse.hardware import Workers
from intse.models.weights import new_model
from intse.training import optimizer
from intse.training.data import TrainingData
from intse.training.planning import settings_for
from intse.training.step import TrainStep


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_workers_divide_the_threads_and_leave_other_threads_theirs(threads):
    threads(5)
    assert Workers(2).run([torch.get_num_threads] * 4) == [2] * 4
    found = [torch.get_num_threads()]
    thread = threading.Thread(target=lambda: found.append(torch.get_num_threads()))
    thread.start()
    thread.join()
    assert found == [5, 5]


@pytest.mark.parametrize("chosen", [{}, {"teacher_dimension": 8}, {"candidates": 8, "row_rate": 1}], ids=str)
def test_one_thread_and_two_give_the_same_weights(chosen, threads, tmp_path):
    runs = []
    for count in (1, 2):
        threads(count)
        runs.append(intse.train(towns(), tmp_path / str(count), **SMALL, **chosen, steps=12, start_rounds=0))
    if "teacher_dimension" in chosen:  # the start from its rows is not on the workers' single threads
        torch.testing.assert_close(*(run.model.state_dict() for run in runs), atol=0.05, rtol=0)
    else:
        assert weights(runs[0]) == weights(runs[1])


@pytest.mark.parametrize("candidates", [0, 8])
@pytest.mark.parametrize("rule", ["adam", "adagrad"])
def test_a_step_is_pytorchs_own_on_the_sum_of_its_micro_batches(rule, candidates, monkeypatch):
    monkeypatch.setattr(optimizer, "_BLOCK_VALUES", 100)
    graph = split_towns()
    chosen = {"model": "complex", "candidates": candidates, "micro_batches": 3, "candidate_dropout": 0}
    settings = settings_for(graph, usable(**SMALL | chosen, precision="float32", optimizer=rule))
    ours, theirs = (TrainStep(new_model(graph, settings), TrainingData.of(graph), settings) for _ in range(2))
    theirs.restore(ours.state())
    reference = {
        "adam": torch.optim.Adam(theirs.trained.parameters(), 0.01, (0.9, settings.beta2)),
        "adagrad": torch.optim.Adagrad(theirs.trained.parameters(), 0.01),
    }[rule]
    for number in range(3):
        ours.run(number, 0.01)
        pieces = [gradients_of(theirs, make()) for make in theirs.batches.micro_batches_at(number)]
        for name, weight in theirs.trained.named_parameters():
            weight.grad = sum(piece[name] for piece in pieces)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.trained.state_dict(), theirs.trained.state_dict())
