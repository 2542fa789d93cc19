"""Two real processes, joined by gloo over the loopback interface."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from toys import SMALL, flags, towns, usable, weights, write_tsv

import intse
from intse.errors import IntseError
from intse.storage.folder import Folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")

HERE = Path(__file__).parent
STEPS = 300
OFTEN = {"steps": STEPS, "checkpoint_seconds": 0.01, "candidates": 16, "row_rate": 2, "holdout": 0.2}


@pytest.fixture
def torchrun():
    started = []

    def start(*command):
        launcher = [
            "-m",
            "torch.distributed.run",
            "--standalone",
            "--local-addr=127.0.0.1",
            "--nproc-per-node=2",
        ]
        environment = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
        started.append(
            psutil.Popen(
                [sys.executable, *launcher, *map(str, command)],
                env={
                    **os.environ,
                    **environment,
                    "PYTHONPATH": os.pathsep.join([str(HERE.parent), *sys.path]),
                },
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
        return started[-1]

    yield start
    for job in started:
        if job.poll() is None:
            for process in (*job.children(), job):
                process.kill()


def output(job):
    out, errors = job.communicate(timeout=200)
    assert job.returncode == 0, errors
    return json.loads(out)


def training(tmp_path, *more, **settings):
    data = write_tsv(tmp_path / "facts.tsv", towns())
    return ["-m", "intse", "train", data, "--out", tmp_path / "run", "--json", *flags(**settings), *more]


def saved_steps(run):
    try:
        return Folder(run).open().record.get("state", {}).get("steps", 0)
    except IntseError:  # not written yet, or being replaced
        return 0


def test_gradients_and_ranks_match_one_process_and_each_holds_half_the_table(torchrun):
    found = output(torchrun(HERE / "two_processes.py"))
    assert found["gradient errors"] == pytest.approx(dict.fromkeys(found["gradient errors"], 0), abs=1e-4)
    assert found["rank errors"] == dict.fromkeys(found["rank errors"], 0)
    assert len(found["rank errors"]) >= 13
    assert list(found["rows held"].values()) == [found["entities"] // 2] * 3  # weights and two moments


def test_the_run_is_an_ordinary_one_and_as_accurate(torchrun, tmp_path):
    settings = {"steps": STEPS, "holdout": 0.2, "evidence": True}
    summary = output(torchrun(*training(tmp_path, **settings)))
    alone = intse.train(towns(), tmp_path / "alone", **{**SMALL, **settings})
    assert summary["processes"] == 2
    assert summary["examples"] == alone.summary()["examples"]
    assert summary["test"]["mrr"] == pytest.approx(alone.evaluate().mrr, abs=0.08)
    assert summary["test"]["mrr"] > 0.8
    (best,) = intse.load(tmp_path / "run").predict("person1", "speaks", top=1, include_known=True)
    assert best.tail == "language1"
    assert best.probability is not None


@pytest.mark.parametrize(
    ("victim", "number"), [("1", signal.SIGKILL), ("1", signal.SIGTERM), ("0", signal.SIGKILL)]
)
def test_a_killed_worker_ends_the_job_and_one_process_resumes_it(torchrun, tmp_path, victim, number):
    job = torchrun(*training(tmp_path, **OFTEN))
    while not saved_steps(tmp_path / "run"):
        assert job.poll() is None, job.communicate()[1]
        time.sleep(0.01)
    next(worker for worker in job.children() if worker.environ()["RANK"] == victim).send_signal(number)
    _, errors = job.communicate(timeout=200)
    assert job.returncode != 0
    assert "--resume" in errors or victim == "0"
    assert 0 < saved_steps(tmp_path / "run") < STEPS
    run = intse.train(towns(), tmp_path / "run", resume=True)
    assert run.summary()["steps"] == STEPS
    assert run.evaluate().mrr > 0.7


def test_two_processes_go_on_from_one_with_its_optimiser_state(torchrun, tmp_path):
    """With no dropout or batch norm, the number of processes changes only the rounding."""
    settings = {
        "model": "complex",
        "schedule": "constant",
        "candidate_dropout": 0,
        "holdout": 0,
        "precision": "float32",
    }
    unbroken = intse.train(towns(), tmp_path / "unbroken", **usable(**SMALL, **settings), steps=20)
    halfway = weights(intse.train(towns(), tmp_path / "run", **usable(**SMALL, **settings), steps=10))
    output(torchrun(*training(tmp_path, "--resume", **settings, steps=20)))
    resumed = intse.load(tmp_path / "run")
    assert weights(resumed) != halfway
    assert resumed.model.entities.weight.allclose(unbroken.model.entities.weight, atol=1e-3)


SCRIPT = """
import json, os, sys
from pathlib import Path
import intse
from toys import SMALL, towns, with_types_and_false, usable

def give_up(update):
    if update.step:
        raise LookupError

out, is_first, given = Path(sys.argv[1]), os.environ["RANK"] == "0", []
data = with_types_and_false(intse.read(towns())) if is_first else None
cases = {"given-up": {"progress": give_up}, "run": {"target": "speaks", "teacher_dimension": 8}}
for name, more in cases.items():
    try:
        run = intse.train(data, out / name if is_first else None, **SMALL, time_limit=0.5, **more)
        given.append(run and run.summary()["processes"])
    except (LookupError, intse.IntseError) as error:
        given.append(type(error).__name__)
(out / os.environ["RANK"]).write_text(json.dumps(given))
print("", end="null" * is_first)
"""


def test_a_script_goes_on_in_every_process_and_only_the_first_needs_data(torchrun, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    output(torchrun(tmp_path / "script.py", tmp_path))
    given = [json.loads((tmp_path / rank).read_text()) for rank in "01"]
    assert given == [["LookupError", 2], ["IntseError", None]]
