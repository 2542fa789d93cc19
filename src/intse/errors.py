"""The one error that users are meant to see, and helpers that word it."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class IntseError(ValueError):
    """Something that the user can put right. The message says what, in a line or two."""


def unknown(kind: str, given: str, known: Iterable[str]) -> IntseError:
    """The error for a name that does not exist, with the nearest ones that do."""
    by_folded = {name.casefold(): name for name in known}
    wanted = given.casefold()
    nearest = difflib.get_close_matches(wanted, _likeliest(wanted, by_folded), n=3, cutoff=0.5)
    message = f"Unknown {kind} {given[:200]!r}."
    if nearest:
        message += f" Did you mean {', '.join(repr(by_folded[name]) for name in nearest)}?"
    elif 0 < len(by_folded) <= 20:
        message += f" Choose from {', '.join(map(repr, by_folded.values()))}."
    return IntseError(message)


def _likeliest(wanted: str, names: Iterable[str], count: int = 500) -> list[str]:
    """The names that share most letter triples with `wanted`: difflib alone takes minutes on a million."""
    triples = [wanted[start : start + 3] for start in range(max(1, min(len(wanted) - 2, 12)))]
    return sorted(names, key=lambda name: -sum(map(name.__contains__, triples)))[:count]


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise IntseError(
            f'This needs {module}. In a clone of intse, run: pip install ".[{extra}]"'
        ) from error
