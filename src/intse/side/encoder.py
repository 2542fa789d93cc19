"""Texts to vectors, by a frozen sentence encoder, with a cache on disk."""

import hashlib
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from intse.errors import IntseError, import_extra
from intse.hardware import choose_precision, ordinary_torch
from intse.io.benchmarks import cache_folder
from intse.models.randomness import drawing_from
from intse.progress import Progress, Update
from intse.settings.groups import DEFAULT_ENCODER

log = logging.getLogger("intse")

Vectors = NDArray[np.float16]

_MOST_TOKENS = 128  # a description says first what a thing is
_TEXTS_IN_A_FILE = 2048  # so an interruption loses little


@dataclass(frozen=True)
class Encoder:
    name: str  # on the Hugging Face hub, or a folder
    is_asked_for: bool  # by the user, and not just by a run folder, which anyone may have written
    device: torch.device

    @ordinary_torch()
    def encode(self, texts: Sequence[str]) -> Vectors:
        if not self.is_asked_for and self.name != DEFAULT_ENCODER:
            raise IntseError(
                f"New texts need the run's encoder, {self.name!r:.200}. "
                "If you trust it, allow it by naming it with --encoder."
            )
        vectors = _loaded(self.name, self.device).encode(
            list(texts), batch_size=64, convert_to_tensor=True, show_progress_bar=False
        )
        return torch.nn.functional.normalize(vectors.float()).half().cpu().numpy()

    def encode_with_cache(self, texts: Sequence[str], progress: Progress) -> Vectors:
        """The encoder is loaded only if the cache lacks one of the texts."""
        folder = cache_folder() / "texts" / _digest(self._identity()).hex()
        keys = list(map(_digest, texts))
        found = _read_cached(folder, set(keys))
        lacking = [
            (key, text) for key, text in dict(zip(keys, texts, strict=True)).items() if key not in found
        ]
        lacking.sort(key=lambda pair: len(pair[1]))  # batches of one length need no padding
        for start in range(0, len(lacking), _TEXTS_IN_A_FILE):
            progress(Update("Encoding texts", start / len(lacking)))
            new_keys, new_texts = zip(*lacking[start : start + _TEXTS_IN_A_FILE], strict=True)
            vectors = self.encode(new_texts)
            _write_cached(folder, b"".join(new_keys), vectors)
            found.update(zip(new_keys, vectors, strict=True))
        return np.stack([found[key] for key in keys])

    def _identity(self) -> str:
        """A folder's model may be trained further under the same name."""
        folder = Path(_expanded(self.name))
        if not (self.is_asked_for and folder.is_dir()):
            return self.name
        files = sorted(folder.resolve().iterdir())
        return repr([(str(file), file.stat().st_mtime_ns) for file in files if file.is_file()])


@lru_cache(maxsize=1)
def _loaded(name: str, device: torch.device) -> Any:
    library = import_extra("sentence_transformers", "text")
    if int(library.__version__.partition(".")[0]) < 6:  # earlier ones run the code in a local folder
        raise IntseError("Texts need sentence-transformers 6 or later. Upgrade it with pip.")
    log.info("Loading the encoder %s.", name)
    try:
        with drawing_from(torch.Generator()), _without_progress_bars():
            model = library.SentenceTransformer(
                _expanded(name),
                device=str(device),
                trust_remote_code=False,
            )
    except Exception as error:  # the hub's client and the library raise many kinds
        cause = str(error).partition("\n")[0]
        raise IntseError(
            f"Cannot load the encoder {name!r:.200}: {cause:.300}\n"
            "--encoder takes a model's name on huggingface.co, or a folder that holds one."
        ) from error
    if model.max_seq_length and model.max_seq_length > _MOST_TOKENS and hasattr(model[0], "auto_model"):
        model.max_seq_length = _MOST_TOKENS
    return model.to(getattr(torch, choose_precision("auto", device)))


@contextmanager
def _without_progress_bars() -> Iterator[None]:
    """Those of transformers would break up our own."""
    bars = import_extra("transformers.utils.logging", "text")
    hook = bars.set_tqdm_hook(lambda bar, arguments, options: bar(*arguments, **{**options, "disable": True}))
    try:
        yield
    finally:
        bars.set_tqdm_hook(hook)


def _expanded(name: str) -> str:
    return os.path.expanduser(name)  # noqa: PTH111, as a path would turn a hub name's slash on Windows


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()


def _read_cached(folder: Path, wanted: set[bytes]) -> dict[bytes, Vectors]:
    found: dict[bytes, Vectors] = {}
    for path in sorted(folder.glob("*.safetensors")):
        # The texts of a damaged file are encoded again.
        with suppress(OSError, SafetensorError), safe_open(path, "numpy") as file:
            keys = [key.tobytes() for key in file.get_tensor("keys")]
            if not wanted.isdisjoint(keys):
                found.update(zip(keys, file.get_tensor("vectors"), strict=True))
    return found


def _write_cached(folder: Path, keys: bytes, vectors: Vectors) -> None:
    path = folder / f"{hashlib.sha256(keys).hexdigest()[:16]}.safetensors"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        save_file({"keys": np.frombuffer(keys, np.uint8).reshape(len(vectors), -1), "vectors": vectors}, path)
    except (OSError, SafetensorError) as error:
        log.warning("The texts' vectors could not be cached in %s: %s", folder, error)
