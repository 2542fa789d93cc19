import json
import shutil

import pytest
from toys import SMALL, towns, weights

import intse
from intse import IntseError
from intse.storage.folder import FORMAT, Folder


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
