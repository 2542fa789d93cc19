"""A folder of checksummed parts that changes all at once or not at all.

Parts are named after their content, so writing one never touches what the manifest lists. Replacing the
manifest is the commit; files that it no longer lists are removed afterwards.
"""

import hashlib
import json
import mmap
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from intse.errors import IntseError
from intse.storage.migrations import FORMAT, migrated

MANIFEST = "run.json"
_LOCK, _PARTIAL = ".lock", ".partial"
_OPENING = re.compile(rb'\s*{\s*"format":\s*\d+,\s*"record"')
_PART_FILE = re.compile(r"[a-z]+-[0-9a-f]{16}\.(json|jsonl|safetensors)")
_REPLACE_WAITS = (0.01, 0.1, 1.0)  # seconds; Windows cannot replace a file while a reader has it open

Content = bytes | mmap.mmap
Pieces = list[bytes | memoryview]  # of one part; a large one is written without being joined


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self.record: dict[str, Any] = {}
        self.files: dict[str, str] = {}  # by part
        self._mapped: dict[str, Content] = {}  # by part, from opening until its first use

    @property
    def holds_run(self) -> bool:
        """Even a damaged one, so long as it is not some other program's file of the same name."""
        manifest = self.path / MANIFEST
        return manifest.is_file() and _OPENING.match(manifest.read_bytes()) is not None

    def open(self) -> Folder:
        """Read the manifest and map its parts, which then outlast whatever a training commits."""
        if not (self.path / MANIFEST).is_file():
            raise IntseError(f"{self.path} is not a run folder: it has no {MANIFEST}.")
        while True:
            manifest = (self.path / MANIFEST).read_bytes()
            self.record, self.files = self._parsed(manifest)
            try:
                self._mapped = {part: _mapped(self.path / name) for part, name in self.files.items()}
            except FileNotFoundError as error:
                if (self.path / MANIFEST).read_bytes() == manifest:  # so no commit came in between
                    raise self._damaged(Path(error.filename).name, "is missing") from error
            else:
                return self

    def _parsed(self, text: bytes) -> tuple[dict[str, Any], dict[str, str]]:
        try:
            manifest = json.loads(text)
            version, checksum = int(manifest["format"]), manifest.pop("checksum", None)
        except (ValueError, KeyError, TypeError) as error:
            raise self._damaged(MANIFEST, "cannot be read") from error
        if version > FORMAT:
            raise IntseError(
                f"{self.path} has format {version}; this intse reads up to format {FORMAT}. Upgrade intse."
            )
        names_parts = all(map(_PART_FILE.fullmatch, manifest.get("files", {}).values()))
        if checksum != _checksum(_canonical(manifest)) or not names_parts:
            raise self._damaged(MANIFEST, "has been edited")
        return migrated(version, manifest["record"], manifest["files"])

    def __contains__(self, part: str) -> bool:
        return part in self.files

    def read(self, part: str) -> bytes:
        """Empty for a part that the run lacks."""
        return bytes(self.map(part)) if part in self else b""

    def map(self, part: str) -> Content:
        """Writing to it changes no file, and it outlasts the file's removal."""
        name = self.files[part]
        content = self._mapped.pop(part) if part in self._mapped else _mapped(self.path / name)
        if f"-{_checksum(content)}." not in name:
            raise self._damaged(name, "is cut short or has been edited")
        return content

    def commit(self, record: Mapping[str, Any], parts: Mapping[str, Content | Pieces | None]) -> None:
        """Update the record, and set or (with None) remove parts, named like `weights.safetensors`."""
        files, self._mapped = dict(self.files), {}
        try:
            for part, content in parts.items():
                if content is None:
                    files.pop(part, None)
                    continue
                pieces = content if isinstance(content, list) else [memoryview(content)]
                name = part.replace(".", f"-{_checksum(*pieces)}.", 1)
                if name != files.get(part) and not self._already_has(name):
                    self._write(name, *pieces)
                files[part] = name
            manifest = {"format": FORMAT, "record": {**self.record, **record}, "files": files}
            manifest["checksum"] = _checksum(_canonical(manifest))
            self._write(MANIFEST, json.dumps(manifest, indent=2).encode() + b"\n")
        except OSError as error:
            (self.path / _PARTIAL).unlink(missing_ok=True)
            raise IntseError(
                f"Cannot save to {self.path}: {error.strerror}. What was saved before is whole; "
                "put that right and continue with --resume."
            ) from error
        self.record, self.files = {**self.record, **record}, files
        for path in self.path.iterdir():
            if _PART_FILE.fullmatch(path.name) and path.name not in files.values():
                with suppress(PermissionError):  # Windows keeps a mapped file; a later commit removes it
                    path.unlink()

    def _already_has(self, name: str) -> bool:
        """An earlier run may have left this very part, which Windows cannot replace while it is mapped."""
        path = self.path / name
        return path.is_file() and f"-{_checksum(_mapped(path))}." in name

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. Refuses a folder that holds anything other than a run."""
        if self.path.exists() and not self.holds_run and not self._is_vacant():
            raise IntseError(f"{self.path} exists and is not a run. Give --out a new or empty folder.")
        self.path.mkdir(parents=True, exist_ok=True)
        with sole_writer(
            self.path, f"Another training is writing to {self.path}. Wait for it, or use another folder."
        ):
            yield

    def _is_vacant(self) -> bool:
        return self.path.is_dir() and all(path.name in (_LOCK, _PARTIAL) for path in self.path.iterdir())

    def _write(self, name: str, *pieces: bytes | memoryview) -> None:
        with (self.path / _PARTIAL).open("wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        _replace(self.path / _PARTIAL, self.path / name)
        if os.name == "posix":  # so that a power cut cannot keep the manifest and lose a part's name
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def _damaged(self, name: str, fault: str) -> IntseError:
        return IntseError(f"The run {self.path} is damaged: {name} {fault}. Restore it, or train again.")


def sole_writer(folder: Path, refusal: str) -> AbstractContextManager[object]:
    """Take the folder's lock, which is held until the context ends, or refuse at once."""
    from filelock import FileLock, Timeout

    try:
        return FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout:
        raise IntseError(refusal) from None


def _checksum(*pieces: Content | memoryview) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()[:16]


def _canonical(manifest: Mapping[str, Any]) -> bytes:
    return json.dumps(manifest, sort_keys=True).encode()


def _mapped(path: Path) -> Content:
    with path.open("rb") as file:
        is_empty = not os.fstat(file.fileno()).st_size
        return b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def _replace(source: Path, destination: Path) -> None:
    for seconds in _REPLACE_WAITS:
        with suppress(PermissionError):
            source.replace(destination)
            return
        time.sleep(seconds)
    source.replace(destination)
