import re
import shlex
from functools import partial
from pathlib import Path

from toys import SMALL, flags
from typer.testing import CliRunner

import intse
from intse import api
from intse.cli import app

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_finds_the_missing_border_and_starts_a_second_round(tmp_path, monkeypatch):
    """Every block runs as written, but for a smaller model."""
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL):
        if language == "python":
            exec(block, names)
            continue
        for _, *arguments in map(shlex.split, block.splitlines()):
            small = flags(steps=30, evidence=True) if arguments[0] == "train" else []
            assert CliRunner().invoke(app, arguments + small, catch_exceptions=False).exit_code == 0
    first, second = intse.load("runs/first"), intse.load("runs/second")
    assert ("Austria", "borders", "Italy") in first.graph.verdicts.accepted
    assert second.score([("Austria", "borders", "Italy")])[0].known
    again = {(row.head, row.relation, row.tail) for row in second.score("second-review.xlsx")}
    assert len(again) == 50
    assert len(first.graph.verdicts.false) > 15
    assert first.graph.verdicts.false.isdisjoint(again)


def test_the_demo_ends_with_a_suggestion_its_probability_and_its_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(api, "train", partial(api.train, **{**SMALL, "evidence": True}, steps=30))
    printed = CliRunner().invoke(app, ["demo", "--out", str(tmp_path)], catch_exceptions=False).stdout
    ending = printed.partition("Its best suggestion")[2]
    assert re.search(r"\(probability 0\.\d+.*=>.*holds for \d+ of \d+", ending, re.DOTALL)
