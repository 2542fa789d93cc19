"""Training as a guest in the caller's process."""

import gc
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
import torch
from torch import nn
from toys import SMALL, towns, weights

import intse
from intse.models import MODELS, Model

QUICK = {**SMALL, "steps": 5}


class Noisy(Model):
    """A user's model, with PyTorch's own random layers."""

    def __init__(self, entity_count, relation_count, settings):
        super().__init__(entity_count, relation_count, settings)
        self.mix = nn.Sequential(nn.Linear(settings.dimension, settings.dimension), nn.Dropout(0.3))
        self.shift = nn.Parameter(torch.randn(settings.dimension))
        self.channels = nn.Dropout1d(0.2)

    def query(self, entities, relations):
        noise = 0.1 * torch.randn_like(entities) if self.training else 0
        return self.channels(self.mix(entities * relations + noise) + self.shift)


@pytest.fixture(autouse=True)
def _noisy_is_registered(monkeypatch):
    monkeypatch.setitem(MODELS, "noisy", Noisy)


@pytest.mark.parametrize("chosen", [{}, {"teacher_dimension": 8}, {"model": "noisy"}], ids=str)
def test_the_callers_other_thread_and_training_do_not_disturb_each_others_random_numbers(chosen, tmp_path):
    alone = intse.train(towns(), tmp_path / "alone", **QUICK, **chosen)
    drawn, finished = [], threading.Event()

    def draw():
        while not finished.wait(0.001):
            drawn.append(torch.rand(()).item())

    torch.manual_seed(7)
    thread = threading.Thread(target=draw)
    thread.start()
    try:
        beside = weights(intse.train(towns(), tmp_path / "beside", **QUICK, **chosen))
    finally:
        finished.set()
        thread.join()
    reference = torch.Generator().manual_seed(7)
    assert drawn == [torch.rand((), generator=reference).item() for _ in drawn] != []
    assert beside == weights(alone)


@contextmanager
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("mode", [torch.inference_mode, float64_by_default, lambda: torch.autocast("cpu")])
def test_the_callers_modes_change_no_weight(mode, tmp_path):
    settings = {**QUICK, "precision": "float32", "start_rounds": 2}
    with mode():
        found = weights(intse.train(towns(), tmp_path / "inside", **settings))
    assert found == weights(intse.train(towns(), tmp_path / "outside", **settings))


@pytest.mark.parametrize("flushing", [False, True])
def test_the_callers_denormal_mode_is_kept(flushing, tmp_path):
    if not torch.set_flush_denormal(flushing):
        pytest.skip("this processor has no such mode")
    try:
        intse.train(towns(), tmp_path, **QUICK)
        assert (sys.float_info.min / 2 == 0) == flushing
    finally:
        torch.set_flush_denormal(False)


def test_training_does_not_import_the_compiler(tmp_path):
    """Which is why `intse.adam` calls PyTorch's kernel, and not its optimiser classes."""
    code = "import intse, sys; intse.train('countries', sys.argv[1], steps=1, evidence=False)"
    code += "; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code, tmp_path], capture_output=True, text=True, check=True
    )
    assert "torch._dynamo" not in modules.stdout.split()


@pytest.mark.parametrize("settings", [{}, {"row_rate": 1, "candidates": 20}], ids=str)
def test_training_frees_its_tensors_without_the_garbage_collector(settings, tmp_path):
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        intse.train(towns(), tmp_path, **{**SMALL, **settings, "steps": 4})
        gc.collect()
        assert not [type(found) for found in gc.garbage if type(found) in (torch.Tensor, torch.nn.Parameter)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
