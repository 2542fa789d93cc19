"""Recorded steps. With no GPU, a trace of the step's operations stands in for the CUDA graph.

Like a graph, a trace fixes every Python number and branch, and refuses to read a tensor's value.
"""

from contextlib import nullcontext

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from toys import SMALL, split_towns, usable, with_types_and_false

from intse.models import MODELS
from intse.models.weights import new_model
from intse.training import replay
from intse.training.data import TrainingData
from intse.training.distillation import objective_for
from intse.training.planning import settings_for
from intse.training.step import TrainStep

STEPS = 8
CASES = [
    *({"model": model} for model in MODELS),
    {"preset": "paper-fb", "negatives": 5},
    {"preset": "paper-wn"},
    {"optimizer": "adagrad"},
    {"model": "complex", "penalty_power": 0.5},
    {"candidates": 8, "row_rate": 2},
    {"model": "rotate", "negatives": 2, "batch_size": 8, "row_rate": 2},
    {"candidates": 8, "teacher_dimension": 16},
    {"candidates": 8, "teacher_dimension": 16, "regime": "1-vs-all"},
    {"guided": True, "teacher_dimension": 16},
    {"guided": True, "preset": "paper-wn"},
]


def train_step(chosen, device="cpu"):
    graph, chosen = split_towns(), dict(chosen)
    if chosen.pop("guided", False):
        graph = with_types_and_false(graph)
    usual = {**SMALL, "dimension": 36, "batch_size": 1000, "micro_batches": 1, "precision": "float32"}
    settings = settings_for(graph, usable(**usual | chosen))
    torch.manual_seed(0)
    built = TrainStep(
        new_model(graph, settings).to(device), TrainingData.of(graph), settings, objective_for(settings)
    )
    for module in built.trained.modules():
        module.sparse_gradient = False
    return built


def losses(taught):
    return torch.stack([taught.run(number, 0.001 * (number + 1))[0] for number in range(STEPS)]).cpu()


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
        self.sync_mode, self.recordings = "default", 0

    def warm_up(self, work):
        with Tape() if self.sync_mode == "error" else nullcontext():
            return work()

    def record(self, work):
        self.recordings += 1
        before = {name: tensor.clone() for name, tensor in self.taught.state().items()}
        random = self.taught.learners[0].generator.get_state()
        with Tape() as tape:
            loss = work()
        self.taught.learners[0].generator.set_state(random)
        self.taught.restore(before)  # recording a graph runs nothing

        def again():
            self.replays += 1
            tape.play()
            return loss

        return again


def traced(taught, monkeypatch):
    tracer = Tracer(taught)
    monkeypatch.setattr(replay, "Recorder", lambda _: tracer)
    monkeypatch.setattr(torch.cuda, "get_sync_debug_mode", lambda: tracer.sync_mode)
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", lambda mode: setattr(tracer, "sync_mode", mode))
    taught.replayer = replay.Replayer(taught.learners[0].generator)
    return tracer


@pytest.mark.parametrize("chosen", CASES, ids=str)
def test_replayed_steps_equal_plain_ones(chosen, monkeypatch):
    taught = train_step(chosen)
    tracer = traced(taught, monkeypatch)
    torch.testing.assert_close(losses(taught), losses(train_step(chosen)), rtol=1e-3, atol=0)
    assert tracer.replays >= STEPS // 2


def test_a_step_that_reads_a_value_runs_unrecorded(monkeypatch, caplog):
    taught = train_step({"model": "distmult"})
    taught.model.query = lambda entities, relations: entities * relations * bool(entities.isfinite().all())
    tracer = traced(taught, monkeypatch)
    torch.testing.assert_close(losses(taught), losses(train_step({"model": "distmult"})))
    assert (tracer.recordings, tracer.sync_mode) == (0, "default")  # a spoiled capture breaks the stream
    assert "cannot be a CUDA graph" in caplog.text


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("chosen", CASES, ids=str)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_cuda_graphs_equal_plain_steps(chosen, precision, caplog):
    chosen = {**chosen, "precision": precision}
    plain = train_step(chosen, "cuda")
    plain.replayer = None
    torch.testing.assert_close(losses(train_step(chosen, "cuda")), losses(plain), rtol=1e-2, atol=0)
    assert not caplog.text
