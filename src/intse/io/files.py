"""The files in a folder or archive, as bytes. Nothing is ever extracted to disk."""

import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from intse.errors import IntseError
from intse.io import limits

TEXT_SUFFIXES = ("", ".txt", ".tsv", ".tab", ".csv", ".psv")
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
RDF_SUFFIXES = (".nt", ".ttl")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
SPLIT_OF_STEM = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# zipfile raises RuntimeError for a password or a compression method that it lacks.
_UNREADABLE = (
    OSError,
    EOFError,
    RuntimeError,
    UnicodeError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


@contextmanager
def reporting(origin: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaint about a file into one line that names the file."""
    errors = errors or _UNREADABLE
    try:
        yield
    except IntseError:
        raise
    except errors as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise IntseError(f"Cannot read {origin}: {cause.rstrip('.:')}.") from error


def _unzipped_name(name: str) -> PurePosixPath:
    return PurePosixPath(name.lower().replace("\\", "/").removesuffix(".gz"))


def _is_data(name: str) -> bool:
    path = _unzipped_name(name)
    known = TEXT_SUFFIXES + SPREADSHEET_SUFFIXES + PARQUET_SUFFIXES + RDF_SUFFIXES
    return path.suffix in known and not path.name.startswith(".")


def split_named(name: str) -> str | None:
    """The split that a file of this name holds, if any."""
    return SPLIT_OF_STEM.get(_unzipped_name(name).stem) if _is_data(name) else None


@dataclass(frozen=True)
class File:
    origin: str  # what messages call it; ends with its name
    stored_bytes: Callable[[], bytes]

    @classmethod
    def at(cls, path: Path) -> "File":
        return cls(str(path), path.read_bytes)

    @property
    def stem(self) -> str:
        return _unzipped_name(self.origin).stem

    @property
    def suffix(self) -> str:
        return _unzipped_name(self.origin).suffix

    def content(self) -> bytes:
        with reporting(self.origin):
            stored = self.stored_bytes()
            if not self.origin.lower().endswith(".gz"):
                return stored
            # Seeking measures the content without holding it.
            size = gzip.GzipFile(fileobj=io.BytesIO(stored)).seek(limits.MAX_UNPACKED_BYTES + 1)
            limits.check_unpacked_size(self.origin, size)
            return gzip.GzipFile(fileobj=io.BytesIO(stored)).read(size)


def files_by_split(path: Path) -> dict[str, File]:
    """The train, valid and test files of a folder or archive. A lone file is the training split."""
    with reporting(str(path)):
        if path.is_dir():
            files = [File.at(child) for child in sorted(path.iterdir()) if child.is_file()]
        elif path.name.lower().endswith(ARCHIVE_SUFFIXES):
            files = _zip_members(path) if path.suffix.lower() == ".zip" else _tar_members(path)
            if len(files) == 1:
                return {"train": files[0]}
        else:
            return {"train": File.at(path)}
    splits: dict[str, File] = {}
    for file in files:
        if (split := split_named(file.origin)) and splits.setdefault(split, file) is not file:
            raise IntseError(f"Both {splits[split].origin} and {file.origin} could be the {split} split.")
    if "train" not in splits:
        raise IntseError(f"{path} has no train file, such as train.tsv. Add one, or give a file of facts.")
    return splits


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
