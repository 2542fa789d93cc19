"""The files in a folder or archive, as bytes. Nothing is ever extracted to disk."""

import bz2
import gzip
import io
import json
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from intse.errors import IntseError
from intse.io import limits

TEXT_SUFFIXES = ("", ".txt", ".tsv", ".tab", ".csv", ".psv", ".jsonl", ".ndjson", ".del")
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
RDF_SUFFIXES = (".nt", ".ttl", ".nq", ".trig", ".n3", ".rdf", ".owl", ".jsonld")
SPARQL_SUFFIXES = (".srj", ".srx")
DATA_SUFFIXES = (*TEXT_SUFFIXES, *SPREADSHEET_SUFFIXES, *PARQUET_SUFFIXES, *RDF_SUFFIXES, *SPARQL_SUFFIXES)
BY_CONTENT_SUFFIXES = (".json", ".xml")  # SPARQL results or RDF, if they hold either
DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")
SPLIT_OF_STEM = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# OpenKE and LibKGE: how the name of a split's file ends, then the maps of entities and of relations.
NUMBERED_LAYOUTS = (
    ("2id.txt", "entity2id.txt", "relation2id.txt"),
    (".del", "entity_ids.del", "relation_ids.del"),
)
# zipfile raises RuntimeError for a password or a compression method that it lacks.
_BAD_PACKING = (
    EOFError,
    RuntimeError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
)


@contextmanager
def reporting(origin: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaint about a file into one line that names the file."""
    errors = errors or (OSError, UnicodeError, *_BAD_PACKING)
    try:
        yield
    except IntseError:
        raise
    except errors as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise IntseError(f"Cannot read {origin}: {cause.rstrip('.:')}.") from error


def _unzipped_name(name: str) -> PurePosixPath:
    path = PurePosixPath(name.lower().replace("\\", "/"))
    return path.with_suffix("") if path.suffix in DECOMPRESSORS else path


def _is_data(name: str) -> bool:
    path = _unzipped_name(name)
    if path.suffix in BY_CONTENT_SUFFIXES:
        return path.stem in SPLIT_OF_STEM  # other files of these kinds are most often settings
    return path.suffix in DATA_SUFFIXES and not path.name.startswith(".")


def split_named(name: str) -> str | None:
    """The split that a file of this name holds, if any."""
    path = _unzipped_name(name)
    return SPLIT_OF_STEM.get(path.stem) if _is_data(name) and path.suffix != ".del" else None


@dataclass(frozen=True)
class File:
    origin: str  # what messages call it; ends with its name
    stored_bytes: Callable[[], bytes] = bytes
    encoding: str | None = None
    in_archive: bool = False
    parts: tuple[File, ...] = ()  # of a folder of Parquet files, which are one table
    id_maps: tuple[File, ...] = ()  # the labels of entities and of relations, if this file has only ids

    @property
    def name(self) -> str:
        """In lower case, and without an ending such as .gz."""
        return _unzipped_name(self.origin).name

    @property
    def suffix(self) -> str:
        return _unzipped_name(self.origin).suffix

    @property
    def is_packed(self) -> bool:
        return self.in_archive or Path(self.origin).suffix.lower() in DECOMPRESSORS

    def content(self) -> bytes:
        with reporting(self.origin):
            stored = self.stored_bytes()
            if not (unpack := DECOMPRESSORS.get(Path(self.origin).suffix.lower())):
                return stored
            # Seeking measures the content without holding it.
            size = unpack(io.BytesIO(stored)).seek(limits.MAX_UNPACKED_BYTES + 1)
            limits.check_unpacked_size(self.origin, size)
            return unpack(io.BytesIO(stored)).read(size)

    def utf8(self) -> bytes:
        """Its text, as the parsers take it."""
        content = self.content()
        marked = json.detect_encoding(content)  # the standard library's reader of byte-order marks
        encoding = self.encoding if self.encoding and marked == "utf-8" else marked
        try:
            return content.decode(encoding).encode()
        except LookupError as error:
            raise IntseError(f"Unknown encoding {encoding!r:.80}. Use a name such as cp1252.") from error
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise IntseError(
                f"{self.origin}, line {line}: this is not {encoding.upper()} text. Save the file as UTF-8, "
                "or name its encoding: --encoding cp1252 for Excel on a Western European Windows."
            ) from error


def files_by_split(path: Path, encoding: str | None = None) -> tuple[dict[str, File], list[str]]:
    """The train, valid and test files of a folder or archive, and the names of its other data files.

    A lone file is the training split.
    """
    with reporting(str(path)):
        if path.is_dir():
            paths = [child for child in sorted(path.iterdir()) if child.is_file() and _is_data(child.name)]
            if not any(split_named(child.name) == "train" for child in paths):
                paths = sorted({*paths, *filter(Path.is_file, path.rglob("[!._]*.parquet"))})
            files = [File(str(child), child.read_bytes) for child in paths]
        elif path.name.lower().endswith(ARCHIVE_SUFFIXES):
            files = _zip_members(path) if path.suffix.lower() == ".zip" else _tar_members(path)
        else:
            return {"train": File(str(path), path.read_bytes, encoding)}, []
    files = [replace(file, encoding=encoding, in_archive=not path.is_dir()) for file in files]
    if len(files) == 1 and not path.is_dir():
        return {"train": files[0]}, []
    for splits in (_parquet_parts(path, files), _named_splits(files), _numbered_splits(files)):
        if "train" in splits:
            used = {part.origin for file in splits.values() for part in (file, *file.parts, *file.id_maps)}
            return splits, [Path(file.origin).name for file in files if file.origin not in used]
    raise IntseError(f"{path} has no train file, such as train.tsv. Add one, or give the files of facts.")


def _named_splits(files: list[File]) -> dict[str, File]:
    splits: dict[str, File] = {}
    for file in files:
        if (split := split_named(file.origin)) and splits.setdefault(split, file) is not file:
            raise IntseError(f"Both {splits[split].origin} and {file.origin} could be the {split} split.")
    return splits


def _numbered_splits(files: list[File]) -> dict[str, File]:
    by_name = {file.name: file for file in files}
    for ending, *maps in NUMBERED_LAYOUTS:
        if by_name.keys() >= {"train" + ending, *maps}:
            if len({Path(file.origin).parent for file in files if file.name == "train" + ending}) > 1:
                raise IntseError(f"There are several files named train{ending}. Give the folder of one.")
            id_maps = tuple(by_name[name] for name in maps)
            return {
                split: replace(by_name[stem + ending], id_maps=id_maps)
                for stem, split in SPLIT_OF_STEM.items()
                if stem + ending in by_name
            }
    return {}


def _parquet_parts(folder: Path, files: list[File]) -> dict[str, File]:
    """Parts such as train-00001-of-00004 or train/part-0 are of that split. If none is, all are train."""
    if any(split_named(file.origin) == "train" for file in files):
        return {}
    parts: dict[str | None, list[File]] = {}
    for file in files:
        if file.suffix in PARQUET_SUFFIXES:
            parts.setdefault(_split_of_part(file.origin.removeprefix(str(folder))), []).append(file)
    if None in parts and len(parts) > 1:
        raise IntseError(
            f"{parts[None][0].origin} is of no split, though other parts are. Move or rename it."
        )
    return {split or "train": File(str(folder), parts=tuple(group)) for split, group in parts.items()}


def _split_of_part(path: str) -> str | None:
    """A folder such as relation=train_station holds a column's value, and names no split."""
    for name in re.split(r"[/\\]", path.lower()):
        column, _, value = name.rpartition("=")
        words = re.findall("[a-z]+", value) if column in ("", "split") else []
        if split := next(filter(None, map(SPLIT_OF_STEM.get, words)), None):
            return split
    return None


def _zip_members(path: Path) -> list[File]:
    archive = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
    members = [member for member in archive.infolist() if not member.is_dir() and _is_data(member.filename)]
    limits.check_unpacked_size(str(path), sum(member.file_size for member in members))
    return [File(f"{path}/{member.filename}", partial(archive.read, member)) for member in members]


def _tar_members(path: Path) -> list[File]:
    files, size = [], 0
    with tarfile.open(path) as archive:
        for member in archive:  # in one pass, since a compressed tar cannot seek back cheaply
            size += tarfile.BLOCKSIZE + member.size
            limits.check_unpacked_size(str(path), size)
            if member.isfile() and _is_data(member.name) and (stream := archive.extractfile(member)):
                files.append(File(f"{path}/{member.name}", partial(bytes, stream.read())))
    return files
