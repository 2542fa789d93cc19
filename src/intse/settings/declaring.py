"""Declaring a setting, and checking a value against its declaration."""

import math
from dataclasses import Field, dataclass, field, fields
from typing import Any, get_args

from intse.errors import IntseError, unknown


def setting(default: Any, help: str, low: float = 0, high: float = math.inf, *, exact: bool = False) -> Any:
    """A number lies from `low` to `high`. Text is put in lower case, unless it is `exact`."""
    return field(default=default, metadata={"help": help, "low": low, "high": high, "exact": exact})


def share(default: float, help: str) -> Any:
    return setting(default, help, 0, 0.95)


@dataclass(frozen=True)
class Group:
    """Settings that govern one thing. Each is checked, and converted to its declared type."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            object.__setattr__(self, declared.name, checked_value(declared, getattr(self, declared.name)))


def checked_value(declared: Field[Any], value: Any) -> Any:
    name, kind = declared.name, declared.type
    if kind in (int, float):
        return _checked_number(declared, value)
    if declared.metadata["exact"]:
        return str(value)
    text = str(value).strip().lower()
    if kind is bool:
        if text not in ("true", "false"):
            raise IntseError(f"{name} must be true or false, not {value!r:.80}.")
        return text == "true"
    if (choices := get_args(kind)) and text not in choices:
        raise unknown(name, str(value), choices)
    return text


def _checked_number(declared: Field[Any], value: Any) -> float:
    low, high = declared.metadata["low"], declared.metadata["high"]
    try:
        # Through text, so that 2.5 and True are refused as whole numbers rather than rounded.
        number = int(str(value)) if declared.type is int else float(str(value))
    except ValueError:
        number = math.nan
    if not low <= number <= high or number == math.inf:
        kind = "a whole number" if declared.type is int else "a number"
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise IntseError(f"{declared.name} must be {kind} {span}, not {value!r:.80}.")
    return number
