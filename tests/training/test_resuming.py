import errno
import json
import os
import random
import signal
import subprocess
import sys
import time

import pytest
from toys import SMALL, flags, split_towns, towns, weights, write_tsv

import intse
from intse import IntseError
from intse.storage.folder import Folder
from intse.training.step import TrainStep


@pytest.fixture(autouse=True)
def _ctrl_c_is_heard():
    """A shell starts background jobs with SIGINT ignored, and their children inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    hangup = signal.signal(signal.SIGHUP, signal.SIG_DFL) if os.name == "posix" else None  # as under nohup
    yield
    signal.signal(signal.SIGINT, before)
    if hangup is not None:
        signal.signal(signal.SIGHUP, hangup)


def curve(run):
    return [
        (e["steps"], e["learning_rate"], e["valid_mrr"]) for e in run.history if e["valid_mrr"] is not None
    ]


def stopping_state(run):
    state = Folder(run.path).open().record["state"]
    return [state[name] for name in ("steps", "examples", "best_mrr", "best_step", "stale")]


def interrupt_at(monkeypatch, count):
    calls, step = [], TrainStep.run

    def interrupted(*given):
        calls.append(given)
        if len(calls) == count:
            signal.raise_signal(signal.SIGINT)
        return step(*given)

    monkeypatch.setattr(TrainStep, "run", interrupted)


@pytest.mark.parametrize("chosen", [{}, {"preset": "paper-fb"}, {"teacher_dimension": 8}], ids=str)
@pytest.mark.parametrize("share", [0.5, 0.9, 0.95])  # in the first stage, and in those on every fact
def test_an_interrupted_run_resumes_to_the_same_weights(chosen, share, tmp_path, monkeypatch):
    settings = {**SMALL, **chosen, "epochs": 12, "patience": 50, "first_cycle": 15}
    unbroken = intse.train(towns(), tmp_path / "unbroken", **settings)
    stop = int(unbroken.summary()["steps"] * share)
    interrupt_at(monkeypatch, stop)
    with pytest.raises(KeyboardInterrupt):
        intse.train(towns(), tmp_path / "run", **settings)
    stopped = intse.load(tmp_path / "run")
    assert stopped.summary()["steps"] == stop
    assert stopped.predict("person0", "speaks")
    assert not stopped.evaluate().before_refit

    resumed = intse.train(towns(), tmp_path / "run", resume=True)
    assert weights(resumed) == weights(unbroken)
    assert curve(resumed) == curve(unbroken) != []
    assert stopping_state(resumed) == stopping_state(unbroken)
    assert resumed.evaluate() == unbroken.evaluate()


def test_two_epochs_and_two_more_equal_four_at_a_constant_rate(tmp_path):
    settings = {**SMALL, "preset": "paper-fb", "learning_rate": 0.01}
    unbroken = intse.train(split_towns(), tmp_path / "unbroken", **settings, epochs=4)
    intse.train(split_towns(), tmp_path / "run", **settings, epochs=2)
    extended = intse.train(split_towns(), tmp_path / "run", resume=True, epochs=4)
    assert weights(extended) == weights(unbroken)
    assert extended.evaluate() == unbroken.evaluate()


def steps_saved(folder):
    try:
        return json.loads((folder / "run.json").read_text())["record"]["state"]["steps"]
    except FileNotFoundError, KeyError:
        return -1


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_real_processes_killed_at_random_moments_lose_nothing(tmp_path):
    data, out, rng = write_tsv(tmp_path / "facts.tsv", towns()), tmp_path / "run", random.Random(0)
    command = [sys.executable, "-m", "intse", "train", data, "--out", out, "--resume"]
    command += flags(steps=160, checkpoint_seconds=0)
    for number, target in [
        (signal.SIGKILL, 0),
        (signal.SIGHUP, 10),
        (signal.SIGTERM, 20),
        (signal.SIGKILL, 60),
        (signal.SIGINT, 90),
        (signal.SIGKILL, 136),
    ]:
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            while steps_saved(out) < target and process.poll() is None:
                time.sleep(0.002)
            time.sleep(rng.random() * 0.03)
            process.send_signal(number)
            errors = process.communicate(timeout=60)[1]
        assert "Traceback" not in errors
        if number != signal.SIGKILL:
            assert process.returncode in (128 + number, -number)  # the same, to a shell
            assert "--resume" in errors
        assert target == 0 or intse.load(out).summary()["steps"] >= target
    resumed = intse.train(data, out, resume=True)
    assert weights(resumed) == weights(intse.train(data, tmp_path / "unbroken", **SMALL, steps=160))


@pytest.mark.parametrize("writes_before_full", range(14, 22))  # each write of one whole commit, in turn
def test_a_full_disk_leaves_a_checkpoint_that_resumes(writes_before_full, tmp_path, monkeypatch):
    left = iter(range(writes_before_full))

    def sync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", sync)
        with pytest.raises(IntseError, match="No space left"):
            intse.train(towns(), tmp_path / "run", **SMALL, steps=6, checkpoint_seconds=0)
    resumed = intse.train(towns(), tmp_path / "run", resume=True)
    assert weights(resumed) == weights(intse.train(towns(), tmp_path / "unbroken", **SMALL, steps=6))


@pytest.mark.parametrize(
    ("facts", "changes", "message"),
    [
        (towns(), {"dimension": 32}, "dimension=18, not 32"),
        (towns(), {"steps": 4}, "steps=2, not 4.*\n.*--init-from"),
        (towns()[1:], {}, "150 train facts, not 149"),
        ([("town0", "near", "town2"), *towns()[1:]], {}, "different ones"),
    ],
)
def test_resuming_with_other_data_or_settings_names_the_difference(facts, changes, message, tmp_path):
    before = weights(intse.train(towns(), tmp_path, **SMALL, steps=2))
    with pytest.raises(IntseError, match=message):
        intse.train(facts, tmp_path, resume=True, **changes)
    assert weights(intse.load(tmp_path)) == before


def test_new_names_on_resuming_are_not_dropped_in_silence(tmp_path, caplog):
    intse.train(towns(), tmp_path, **SMALL, steps=1, names={"town0": "Oslo"})
    intse.train(towns(), tmp_path, resume=True, names={"town0": "Oslo"})
    assert "has stored" not in caplog.text
    intse.train(towns(), tmp_path, resume=True, names={"town0": "Bergen"})
    assert "has stored" in caplog.text
