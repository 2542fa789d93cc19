"""Overwriting a run. Its replacement trains in a folder inside it, and takes over only once finished."""

import logging
import shutil
from dataclasses import replace

from intse.errors import IntseError
from intse.graph.graph import Verdicts
from intse.graph.releases import with_earlier_verdicts
from intse.storage import parts
from intse.storage.folder import MANIFEST, Content, Folder

log = logging.getLogger("intse")

_REPLACEMENT, _REPORT = "replacement.partial", "report.html"


def folder_to_train_in(folder: Folder, *, resume: bool, overwrite: bool) -> Folder:
    """The locked folder itself, or its replacement. It has a record only if it holds a run to resume."""
    replacement = Folder(folder.path / _REPLACEMENT)
    if not folder.holds_run:
        folder.commit({}, {})  # claims the folder before any part is in it
    elif overwrite:
        _discard_replacement(folder)
        replacement.path.mkdir(exist_ok=True)
        return replacement
    if resume and replacement.holds_run:
        log.info(
            "Resuming the replacement that --overwrite began. To abandon it, remove %s.", replacement.path
        )
        return replacement.open()
    if folder.open().record and not resume:
        raise IntseError(f"{folder.path} already holds a run. Use --resume, --overwrite or another --out.")
    return folder


def reviewed_verdicts(folder: Folder) -> Verdicts | None:
    """A reviewer's work on the run in this folder, if there is any and it can be read."""
    try:
        old = Folder(folder.path).open()
        if not old.record.get("reviewed"):
            return None
        verdicts = parts.read_verdicts(old)
        return replace(
            verdicts, accepted=verdicts.accepted | (parts.read_lineage(old).accepted - verdicts.false)
        )
    except IntseError:
        return None


def take_over(folder: Folder) -> None:
    """Put the finished replacement in the old run's place, in one commit."""
    replacement = Folder(folder.path / _REPLACEMENT).open()
    record = dict(replacement.record)
    contents: dict[str, Content | None] = {part: replacement.map(part) for part in replacement.files}
    if verdicts := reviewed_verdicts(folder):  # the old run could be reviewed while training was stopped
        graph = with_earlier_verdicts(parts.read_graph(replacement), verdicts)
        contents[parts.VERDICTS], record["reviewed"] = parts.pack_triples(graph.verdicts), True
        log.warning("The new run keeps the verdicts of the old one. To start without them, use a new --out.")
    else:
        _set_unreadable_verdicts_aside(folder)
    Folder(folder.path).commit(record, contents)
    (folder.path / _REPORT).unlink(missing_ok=True)
    contents.clear()  # Windows cannot remove mapped files
    _discard_replacement(folder)


def _set_unreadable_verdicts_aside(folder: Folder) -> None:
    try:
        parts.read_verdicts(Folder(folder.path).open())
    except IntseError:
        for path in list(folder.path.glob("verdicts-*.json")):
            copy = shutil.copy(path, path.with_name(f"old-{path.name}"))
            log.warning("The old run was damaged, so its verdicts were not kept. They are in %s.", copy)


def _discard_replacement(folder: Folder) -> None:
    path = folder.path / _REPLACEMENT
    (path / MANIFEST).unlink(missing_ok=True)  # first, so that whatever cannot be removed is no run
    shutil.rmtree(path, ignore_errors=True)
