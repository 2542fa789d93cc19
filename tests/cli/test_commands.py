"""The command line, as a user runs it."""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from toys import flags, towns, write_tsv

from intse import cli

HOSTILE = ["[bold red]loud[/]", "\x1b[2Jwipe", "=SUM(A1)", "Zoë"]


@pytest.fixture
def intse(capsys, monkeypatch):
    """Runs a command in this process, and returns its status, output and errors."""
    monkeypatch.setattr(signal, "signal", lambda *_: signal.SIG_DFL)
    monkeypatch.setattr(logging.getLogger("intse"), "handlers", [])

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["intse", *map(str, arguments)])
        logging.getLogger("intse").handlers.clear()
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or 0, *capsys.readouterr()

    return call


def process(*arguments, **options):
    command = [sys.executable, "-m", "intse", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True, **options).stdout


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run that has been moved and has lost its training file, and what `train --json` said."""
    folder = tmp_path_factory.mktemp("cli")
    facts = write_tsv(folder / "facts.tsv", towns() + [(label, "lives_in", "town0") for label in HOSTILE])
    summary = json.loads(process("train", facts, "--out", folder / "run", "--epochs", 10, "--json", *flags()))
    before = process("predict", folder / "run", "--head", "person0", "--relation", "near", "--json")
    facts.unlink()
    return shutil.move(folder / "run", folder / "moved"), summary, before


def test_a_moved_run_answers_the_same_in_a_new_process(trained):
    run, _, before = trained
    assert process("predict", run, "--head", "person0", "--relation", "near", "--json", cwd="/") == before
    assert [set(row) >= {"head", "relation", "tail", "score"} for row in json.loads(before)] == [True] * 10


def test_an_export_ends_without_complaints_from_its_libraries(trained, tmp_path):
    command = [sys.executable, "-m", "intse", "export", trained[0], "--out", tmp_path / "exported"]
    assert subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stderr == ""


def test_train_and_evaluate_give_the_same_json(trained, intse):
    run, summary, _ = trained
    assert summary["parameters"] > 0 < summary["seconds"] < summary["examples"]
    for split in ("valid", "test"):
        found = json.loads(intse("evaluate", run, "--split", split, "--json")[1])
        assert found == summary[split]
        assert found.keys() >= {"mrr", "mr", "hits@1", "hits@3", "hits@10", "queries"}
    assert json.loads(intse("evaluate", run, "--hits", 1000, "--json")[1])["hits@1000"] == 1


def test_evaluate_explains_its_figures(trained, intse):
    _, shown, _ = intse("evaluate", trained[0])
    for words in ("popularity alone", "95% interval", "Ties:", "n-to-1, head", "speaks", "Measured before"):
        assert words in shown


def test_score_gives_a_row_for_each_row(trained, intse, tmp_path):
    rows = [("town1", "near", "town0"), ("nobody", "near", "town0"), ("town0", "near", "town1")]
    status, shown, notices = intse("score", trained[0], write_tsv(tmp_path / "rows.tsv", rows), "--json")
    scored = json.loads(shown)
    assert [(row["head"], row["relation"], row["tail"]) for row in scored] == rows
    assert [row["score"] is None for row in scored] == [False, True, False]
    assert (status, "nobody" in notices) == (0, True)


def test_inspect_and_split_report_repeats(intse, tmp_path):
    facts = write_tsv(tmp_path / "facts.tsv", [*towns(), towns()[0]])
    found = json.loads(intse("inspect", facts, "--json")[1])
    assert [found[name] for name in ("entities", "relations", "facts", "repeats")] == [66, 4, 150, 1]
    assert "Repeated rows removed: 1" in intse("split", facts, "--out", tmp_path / "split")[1]
    assert "120 train, 15 valid, 15 test" in intse("inspect", tmp_path / "split")[1]


@pytest.mark.parametrize("on_terminal", [False, True])
def test_labels_stay_text(trained, intse, monkeypatch, on_terminal):
    question = ("predict", trained[0], "--relation", "near", "--tail", "town0", "--top", 1000)
    assert {row["head"] for row in json.loads(intse(*question, "--json")[1])} >= set(HOSTILE)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: on_terminal)
    _, shown, _ = intse(*question)
    assert "[bold red]loud[/]" in shown
    assert "\\x1b[2Jwipe" in shown
    assert "\x1b[2J" not in shown
    assert ("'=SUM(A1)" in shown) != on_terminal


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("predict RUN --head persn0 --relation near", "Did you mean 'person0'"),
        ("predict RUN --head \x1b[2J --relation near", "Unknown entity"),
        ("predict RUN --head person0", "two of"),
        ("predict RUN --top many", "--top"),
        ("predict missing --head a --relation b", "not a run folder"),
        ("evaluate RUN --split train", "never evaluated"),
        ("evaluate RUN --hits 0", "at least 1"),
        ("score RUN missing.tsv", "missing.tsv"),
        ("inspect short.tsv", "line 2"),
        ("split lonely.tsv --out parts", "None of the 10"),
        ("train lonely.tsv", "--out"),
        ("train lonely.tsv --out lonely.tsv/run --epochs 1", "lonely.tsv"),
        ("train lonely.tsv --out run --set epochs", "NAME=VALUE"),
        ("train lonely.tsv --out run --set out=elsewhere", "Unknown setting"),
        ("train lonely.tsv --out run --config short.tsv", "short.tsv"),
        ("train lonely.tsv --out run --time-limit -1", "time_limit"),
        ("trian", "train"),
    ],
)
def test_errors_are_a_line_or_two(trained, intse, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "short.tsv").write_text("a\tr\tb\nc\tr\nd\tr\te\n")
    write_tsv(tmp_path / "lonely.tsv", [(f"a{n}", "r", f"b{n}") for n in range(10)])
    status, shown, errors = intse(*(trained[0] if word == "RUN" else word for word in arguments.split()))
    error = errors[errors.index("Error: ") :]
    assert (status != 0, shown) == (True, "")
    assert words in error
    assert len(error.splitlines()) <= 2
    assert "Unexpected" not in error
    assert "\x1b" not in errors


@pytest.mark.parametrize("command", [("settings",), ("inspect", "countries", "--json")])
def test_a_closed_pipe_is_silent(command):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([sys.executable, "-m", "intse", *command], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.stderr == b""


def test_help_and_evaluation_need_no_pytorch(trained):
    for arguments in (["--help"], ["evaluate", trained[0]]):
        imports = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "intse", *arguments], capture_output=True
        )
        assert imports.returncode == 0
        assert b"typer" in imports.stderr
        assert b"torch" not in imports.stderr


def test_the_documented_model_of_your_own_trains_and_loads_only_when_given(intse, tmp_path):
    root = Path(__file__).parents[2]
    plugin, facts = root / "examples" / "gated.py", write_tsv(tmp_path / "facts.tsv", towns())
    assert plugin.read_text() in (root / "docs" / "models.md").read_text(encoding="utf-8")
    command = ("train", facts, "--model", "gated", "--out", tmp_path / "run", "--steps", 150, "--json")
    test = json.loads(process("--plugin", plugin, *command, *flags(learning_rate=0.03)))["test"]
    assert test["mrr"] > 2 * test["popularity"]["mrr"]

    question = ("predict", tmp_path / "run", "--head", "person0", "--relation", "near", "--json")
    assert len(json.loads(process("--plugin", plugin, *question))) == 10
    status, _, errors = intse(*question)
    assert (status, "'gated'" in errors, "--plugin" in errors) == (1, True, True)


def test_reproduce_and_tune(intse, tmp_path):
    facts, quick = write_tsv(tmp_path / "facts.tsv", towns()), ("--epochs", 1, *flags())
    for layout, mark in (("table", "IntSE-SENet"), ("markdown", "| --- |"), ("latex", r"\end{tabular}")):
        shown = intse(
            "reproduce", 9, "--data", facts, "--out", tmp_path / "paper", "--format", layout, *quick
        )[1]
        assert mark in shown
        assert "facts.tsv" in shown
    assert "best.toml" in intse("tune", facts, "--out", tmp_path / "search", "--trials", 2, *quick)[1]


def test_train_takes_several_files_and_a_target_and_calibrate_adds_probabilities(intse, tmp_path):
    files = write_tsv(tmp_path / "a.tsv", towns()[:70]), write_tsv(tmp_path / "b.tsv", towns()[70:])
    options = (
        "--target",
        "speaks",
        "--missing-share",
        0.1,
        "--holdout",
        0.4,
        *flags(steps=20, refit_share=0),
    )
    _, shown, notices = intse("train", *files, "--out", tmp_path / "run", "--json", *options)
    summary = json.loads(shown)
    assert (summary["settings"]["missing_share"], list(summary["test"]["by_relation"])) == (0.1, ["speaks"])
    assert summary["decisions"][0]["reason"] in notices
    assert "Saved evidence" in intse("calibrate", tmp_path / "run")[1]
    assert "already has evidence" in intse("calibrate", tmp_path / "run")[2]


def test_demo_takes_a_device(intse, tmp_path):
    assert "no device 'cuda:99'" in intse("demo", "--out", tmp_path / "run", "--device", "cuda:99")[2]
