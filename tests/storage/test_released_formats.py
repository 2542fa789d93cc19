"""Runs saved by earlier releases. Never regenerate these: add a folder for a new format."""

import json
import shutil
from pathlib import Path

import pytest
from toys import towns

import intse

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
