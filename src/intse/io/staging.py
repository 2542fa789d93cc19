"""Writing files that belong to the user: none is replaced unasked, and none is left half written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from intse.errors import IntseError


def refuse_existing(path: Path, advice: str = "Choose another name, or remove it.") -> None:
    if os.path.lexists(path):
        raise IntseError(f"{path} already exists. {advice}")


@contextmanager
def staged(folder: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """A scratch folder, whose files move into `folder` if the block succeeds."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".intse-", dir=folder) as scratch:
            yield Path(scratch)
            made = sorted(Path(scratch).iterdir())
            for path in () if overwrite else made:
                refuse_existing(folder / path.name)
            for path in made:
                path.replace(folder / path.name)
    except OSError as error:
        raise IntseError(f"Cannot write to {folder}: {error.strerror or error}.") from error
