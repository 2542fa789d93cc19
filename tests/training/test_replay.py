"""Recorded steps. With no GPU, a trace of the step's operations stands in for the CUDA graph.

Like a graph, a trace fixes every Python number and branch, and refuses to read a tensor's value.
"""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from toys import SMALL, split_towns

from intse.models import MODELS
from intse.models.weights import new_model
from intse.training import replay
from intse.training.learner import Learner
from intse.training.presets import resolve

STEPS = 8
CASES = [
    *({"model": model} for model in MODELS),
    {"preset": "paper-fb", "negatives": 5},
    {"preset": "paper-wn"},
    {"optimizer": "adagrad"},
    {"candidates": 8, "row_rate": 2},
    {"candidates": 8, "teacher_dimension": 16},
]


def learner(chosen, device="cpu"):
    graph = split_towns()
    settings = resolve(
        graph, {**SMALL, "dimension": 36, "batch_size": 1000, "precision": "float32", **chosen}
    )
    torch.manual_seed(0)
    built = Learner(new_model(graph, settings).to(device), graph.train, settings)
    for module in built._trained.modules():
        module.sparse_gradient = False
    return built


def losses(taught):
    return torch.stack([taught.step(number, 0.001 * (number + 1))[0] for number in range(STEPS)]).cpu()


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, _, arguments=(), keywords=None):
        if torch.Tag.data_dependent_output in operation.tags or "nonzero" in str(operation):
            raise RuntimeError(f"{operation} would wait for the GPU")
        result = operation(*arguments, **keywords or {})
        self.calls.append((operation, (arguments, keywords or {}), result))
        return result

    @torch.no_grad()
    def play(self):
        """Each result goes to the memory that it had when recorded."""
        for operation, (arguments, keywords), result in self.calls:
            if not operation.is_view and torch.Tag.inplace_view not in operation.tags:
                for old, new in zip(
                    *map(tree_leaves, (result, operation(*arguments, **keywords))), strict=True
                ):
                    if isinstance(old, torch.Tensor) and old is not new and not old.is_sparse:
                        old.copy_(new)


class Tracer:
    def __init__(self, taught):
        self.taught, self.replays = taught, 0

    def warm_up(self, work):
        return work()

    def record(self, work):
        before = {name: tensor.clone() for name, tensor in self.taught.state().items()}
        with torch.random.fork_rng(), Tape() as tape:
            loss = work()
        self.taught.restore(saved=before)  # recording a graph runs nothing

        def again():
            self.replays += 1
            tape.play()
            return loss

        return again


def traced(taught, monkeypatch):
    tracer = Tracer(taught)
    monkeypatch.setattr(replay, "Recorder", lambda _: tracer)
    taught.replayer = replay.Replayer(taught.device)
    return tracer


@pytest.mark.parametrize("chosen", CASES, ids=str)
def test_replayed_steps_equal_plain_ones(chosen, monkeypatch):
    taught = learner(chosen)
    tracer = traced(taught, monkeypatch)
    torch.testing.assert_close(losses(taught), losses(learner(chosen)), rtol=1e-3, atol=0)
    assert tracer.replays >= STEPS // 2


def test_a_step_that_reads_a_value_runs_unrecorded(monkeypatch, caplog):
    taught = learner({"model": "distmult"})
    taught.model.query = lambda entities, relations: entities * relations * bool(entities.isfinite().all())
    tracer = traced(taught, monkeypatch)
    torch.testing.assert_close(losses(taught), losses(learner({"model": "distmult"})))
    assert not tracer.replays
    assert "cannot be a CUDA graph" in caplog.text


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("chosen", CASES, ids=str)
def test_cuda_graphs_equal_plain_steps(chosen, caplog):
    plain = learner(chosen, "cuda")
    plain.replayer = None
    torch.testing.assert_close(losses(learner(chosen, "cuda")), losses(plain), rtol=1e-2, atol=0)
    assert not caplog.text
