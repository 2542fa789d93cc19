"""Runs saved by earlier releases. Never regenerate these: add a folder for a new format."""

import json
import shutil
from pathlib import Path

import pytest
from toys import towns

import intse
from intse.graph.graph import Verdicts
from intse.storage.migrations import FORMAT, migrated
from intse.storage.saved import SavedRun, store_verdicts

HERE = Path(__file__).parent
FORMATS = sorted(path.name for path in HERE.glob("format-*") if path.is_dir())


@pytest.mark.parametrize("name", FORMATS)
def test_a_released_run_gives_its_recorded_answers(name):
    run, recorded = intse.load(HERE / name), json.loads((HERE / f"{name}.json").read_text(encoding="utf-8"))
    scored = run.score([(row["head"], row["relation"], row["tail"]) for row in recorded["scores"]])
    for row, expected in zip(scored, recorded["scores"], strict=True):
        figures = {key: pytest.approx(expected[key], abs=1e-3) for key in ("score", "probability")}
        assert row.to_dict() == expected | figures
    result = run.evaluate()
    assert [result.mrr, result.with_evidence.mrr] == pytest.approx(recorded["mrr"])
    assert [path.rule for path in run.explain(*recorded["explained"]).paths] == recorded["rules"]
    assert len(run.history) == recorded["validations"]


@pytest.mark.parametrize("name", FORMATS)
def test_a_released_checkpoint_trains_on(name, tmp_path):
    folder = shutil.copytree(HERE / name, tmp_path / name)
    graph = intse.load(folder).graph
    steps = intse.load(folder).settings.steps + 5
    assert intse.train(graph, folder, resume=True, steps=steps).summary()["steps"] == steps
    assert intse.train(towns(), tmp_path / "grown", init_from=folder, steps=1).predict("person47", "speaks")


def test_format_1_is_written_in_the_present_format_with_nothing_lost(tmp_path):
    folder = shutil.copytree(HERE / "format-1", tmp_path / "run")
    before = SavedRun(HERE / "format-1")
    store_verdicts(folder, verdicts := Verdicts(false=frozenset([("a", "r", "b")])))
    assert json.loads((folder / "run.json").read_text())["format"] == FORMAT
    after = SavedRun(folder)
    assert (after.graph.verdicts, after.settings, after.history) == (
        verdicts,
        before.settings,
        before.history,
    )
    for part in ("weights", "ranks", "counts", "reranker"):
        assert getattr(after, part).keys() == getattr(before, part).keys() != set()


def test_an_unfinished_format_1_run_goes_on_from_the_same_point():
    files = {"weights.safetensors": "w"}
    measuring, untrained = (
        {"state": {"stage": stage, "steps": n}} for stage, n in (("measure", 9), ("fit", 0))
    )
    assert migrated(1, measuring, files) == ({"state": {"stage": "evaluate", "steps": 9}}, files)
    assert migrated(1, untrained, files) == (untrained, {"initial.safetensors": "w"})
