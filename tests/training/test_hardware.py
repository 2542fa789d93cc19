"""Containers, limits and GPUs, with their files and calls mocked."""

import sys

import psutil
import pytest
import torch

from intse import IntseError
from intse.hardware import choose_device, free_memory, limits, ordinary_torch

CPU = torch.device("cpu")


@pytest.fixture
def container(tmp_path, monkeypatch):
    def make(membership, files):
        for name, content in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
        monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
        limits.cpu_quota.cache_clear()

    yield make
    limits.cpu_quota.cache_clear()


def test_cgroup_v2_limits_hold_wherever_above_the_process_they_are_set(container):
    unlimited = {"jobs/one/memory.max": "max", "jobs/one/memory.current": 1, "jobs/one/cpu.max": "max 100000"}
    limited = {"jobs/memory.max": 9000, "jobs/memory.current": 5000, "jobs/cpu.max": "150000 100000"}
    container("0::/jobs/one", {**unlimited, **limited, "jobs/memory.stat": "anon 4000\ninactive_file 700"})
    assert (free_memory(CPU), limits.cpu_quota()) == (4700, 2)


@pytest.mark.parametrize(("quota", "cores"), [(300_000, 3), (-1, None)])
def test_cgroup_v1_limits_hold_when_the_container_sees_its_group_as_the_root(container, quota, cores):
    memory = {"memory/memory.limit_in_bytes": 9000, "memory/memory.usage_in_bytes": 5000}
    cpu = {"cpu/cpu.cfs_quota_us": quota, "cpu/cpu.cfs_period_us": 100_000}
    container("4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc", memory | cpu)
    assert (free_memory(CPU), limits.cpu_quota()) == (4000, cores)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it")
def test_free_memory_keeps_within_ulimit(monkeypatch):
    import resource

    most = {resource.RLIMIT_AS: psutil.Process().memory_info().vms + 10**8}
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (most.get(kind, resource.RLIM_INFINITY),) * 2)
    assert free_memory(CPU) == pytest.approx(10**8, rel=0.2)


def test_threads_keep_to_the_quota_and_are_put_back(container, monkeypatch):
    container("0::/", {"cpu.max": "200000 100000"})
    counts = [64]
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: counts[-1])
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    with ordinary_torch():
        assert counts == [64, 2]
    assert counts == [64, 2, 64]


def test_a_gpu_that_pytorch_has_no_kernels_for_is_not_taken(monkeypatch, caplog):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert choose_device("auto") == CPU
    assert "no kernel image" in caplog.text
    with pytest.raises(IntseError, match="Install a build"):
        choose_device("cuda")


def test_ordinary_torch_undoes_the_callers_modes_and_puts_them_back():
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), torch.autocast("cpu"):
            with ordinary_torch(), ordinary_torch():
                square = torch.ones(2, 2, requires_grad=True)
                assert ((square @ square).dtype, (square @ square).requires_grad) == (torch.float32, True)
            assert torch.is_inference_mode_enabled()
            assert torch.is_autocast_enabled("cpu")
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
