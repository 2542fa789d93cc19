import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from toys import SMALL, towns, weights, with_types_and_false

import intse
from intse import IntseError
from intse.graph.graph import Verdicts
from intse.storage import folder as folders
from intse.storage.folder import FORMAT, Folder
from intse.storage.saved import SavedRun, store_verdicts
from intse.training.step import TrainStep


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return intse.train(towns(), tmp_path_factory.mktemp("run"), **SMALL, steps=5)


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained.path, tmp_path / "copy")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def test_a_run_is_safetensors_and_text_with_nothing_of_this_machine(folder, trained):
    assert {name.rpartition(".")[2] for name in contents(folder)} == {"json", "jsonl", "safetensors"}
    assert not any(str(trained.path.parent).encode() in content for content in contents(folder).values())


def test_a_run_trained_on_a_gpu_loads_without_one(folder, trained):
    """Safetensors hold no device, so the record is all that would differ."""
    saved = Folder(folder).open()
    saved.commit(
        {"environment": {**saved.record["environment"], "device": "cuda", "precision": "bfloat16"}}, {}
    )
    assert intse.load(folder).predict("person0", "speaks") == trained.predict("person0", "speaks")


@pytest.mark.parametrize("part", ["run", "weights", "labels", "facts", "ranks", "history"])
@pytest.mark.parametrize("harm", ["cut", "edit", "delete"])
def test_a_damaged_run_is_refused_by_name(folder, part, harm):
    (path,) = folder.glob(f"{part}*")
    content = path.read_bytes()
    path.unlink()
    if harm != "delete":
        path.write_bytes(content[: len(content) // 2] if harm == "cut" else content.replace(b"0", b"1", 3))
    with pytest.raises(IntseError, match=path.name):
        intse.load(folder)


def test_a_newer_format_is_refused_naming_both_versions(folder):
    (folder / "run.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(IntseError, match=f"format {FORMAT + 1}.*format {FORMAT}"):
        intse.load(folder)


def test_a_run_is_replaced_only_when_asked(folder):
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    with pytest.raises(IntseError, match="already holds a run"):
        intse.train(towns(), folder, **SMALL, steps=1)
    with pytest.raises(IntseError, match="kernel"):
        intse.train(towns(), folder, overwrite=True, kernel=4)
    assert contents(folder) == before

    replaced = intse.train(towns(12), folder, **SMALL, steps=1, overwrite=True)
    assert len(replaced.graph.facts) == len(towns(12))
    assert contents(folder).keys() & before.keys() == {"run.json", "notes.txt"}


@pytest.mark.parametrize("name", ["notes.txt", "run.json"])
@pytest.mark.parametrize("option", [{}, {"overwrite": True}, {"resume": True}])
def test_other_files_are_never_written_over(name, option, tmp_path):
    (tmp_path / name).write_text('{"mine": true}')
    for out in (tmp_path, tmp_path / name):
        with pytest.raises(IntseError):
            intse.train(towns(), out, **SMALL, steps=1, **option)
    assert contents(tmp_path) == {name: b'{"mine": true}'}


def test_two_trainings_cannot_share_a_folder(folder, trained):
    with Folder(folder).locked(), pytest.raises(IntseError, match="Another training"):
        intse.train(towns(), folder, **SMALL, steps=1, overwrite=True)
    assert weights(intse.load(folder)) == weights(trained)


REVIEW = Verdicts(
    false=frozenset([("person0", "speaks", "language3")]), accepted=frozenset([("Zoë", "near", "town0")])
)


def test_types_texts_and_verdicts_are_stored(tmp_path):
    graph = with_types_and_false(intse.read(towns()))
    graph = replace(graph, entities=replace(graph.entities, texts={"town0": "Ein Städtchen."}))
    intse.train(graph, tmp_path, **SMALL, steps=1)
    saved = SavedRun(tmp_path).graph
    assert (saved.entities.types, saved.entities.texts) == (graph.entities.types, graph.entities.texts)
    assert saved.verdicts == graph.verdicts


def test_verdicts_are_stored_under_the_lock_and_survive_training_on(tmp_path):
    intse.train(towns(), tmp_path, **SMALL, steps=1, schedule="constant", holdout=0)
    with Folder(tmp_path).locked(), pytest.raises(IntseError, match="Another training"):
        store_verdicts(tmp_path, REVIEW)
    store_verdicts(tmp_path, REVIEW)
    assert intse.train(towns(), tmp_path, resume=True, steps=2).summary()["steps"] == 2
    assert SavedRun(tmp_path).graph.verdicts == REVIEW


def test_overwriting_keeps_a_reviewers_verdicts_and_no_others(tmp_path, caplog):
    intse.train(with_types_and_false(intse.read(towns())), tmp_path, **SMALL, steps=1)
    intse.train(towns(), tmp_path, **SMALL, steps=1, overwrite=True)
    assert SavedRun(tmp_path).graph.verdicts == Verdicts()
    store_verdicts(tmp_path, REVIEW)
    for _ in range(2):
        intse.train(towns(12), tmp_path, **SMALL, steps=1, overwrite=True)
        assert SavedRun(tmp_path).graph.verdicts == REVIEW
    assert "keeps the verdicts" in caplog.text


def test_overwriting_a_damaged_run_sets_its_verdicts_aside(folder):
    store_verdicts(folder, REVIEW)
    next(folder.glob("weights-*")).unlink()
    intse.train(towns(), folder, **SMALL, steps=1, overwrite=True)
    assert "Zoë" in next(folder.glob("old-verdicts-*")).read_text(encoding="utf-8")


def fail_at(monkeypatch, failing):
    run = TrainStep.run
    monkeypatch.setattr(
        TrainStep, "run", lambda step, n, rate: run(step, n, float("nan") if n == failing else rate)
    )


def test_the_old_run_stays_whole_until_its_replacement_has_finished(folder, trained, tmp_path, monkeypatch):
    (folder / "report.html").write_text("of the old run")
    settings = {**SMALL, "steps": 9, "checkpoint_seconds": 0}
    with monkeypatch.context() as patched:
        fail_at(patched, 4)
        with pytest.raises(IntseError, match="NaN"):
            intse.train(towns(24), folder, **settings, overwrite=True)
    assert weights(intse.load(folder)) == weights(trained)
    assert (folder / "report.html").exists()

    resumed = intse.train(towns(24), folder, resume=True)
    assert weights(resumed) == weights(intse.train(towns(24), tmp_path / "unbroken", **settings))
    assert "report.html" not in contents(folder)


def test_untrained_weights_never_answer(tmp_path, monkeypatch):
    fail_at(monkeypatch, 0)
    with pytest.raises(IntseError, match="NaN") as failure:
        intse.train(towns(), tmp_path, **SMALL, steps=3)
    assert "intact" not in str(failure.value)
    with pytest.raises(IntseError, match="no trained weights"):
        intse.load(tmp_path)


@pytest.mark.parametrize("parts_opened_before", range(5))
def test_a_commit_in_the_middle_of_loading_does_not_spoil_it(parts_opened_before, folder, monkeypatch):
    writer, mapped, calls = Folder(folder).open(), folders._mapped, []

    def interleaved(path):
        calls.append(path)
        if len(calls) == parts_opened_before + 1:
            writer.commit({}, {"history.jsonl": b'{"steps": 99}\n', "ranks.safetensors": None})
        return mapped(path)

    monkeypatch.setattr(folders, "_mapped", interleaved)
    saved = SavedRun(folder)
    assert (saved.history == [{"steps": 99}]) == (not saved.ranks)  # wholly before, or wholly after


def test_parts_that_an_open_run_has_mapped_are_left_alone_as_windows_demands(folder, trained, monkeypatch):
    mapped = set(folder.glob("weights-*"))

    def denied(action, target):
        def guarded(*paths, **options):
            if paths[target] in mapped:
                raise PermissionError(13, "Access is denied")
            return action(*paths, **options)

        return guarded

    monkeypatch.setattr(Path, "replace", denied(Path.replace, 1))
    monkeypatch.setattr(Path, "unlink", denied(Path.unlink, 0))
    for steps in (5, 6, 5):  # the same weights, others, and the first again
        run = intse.train(towns(), folder, **SMALL, steps=steps, overwrite=True)
    assert weights(run) == weights(trained)
