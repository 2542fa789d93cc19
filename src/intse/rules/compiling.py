"""Plain loops that Numba compiles, once there is enough work to repay it.

Loading Numba takes half a second, and compiling for the first time several, so a process answers its first
question in plain Python. Both ways must give the same bits. So a loop never mixes a float32 with a Python
float, and takes `int()` of an int32 before it multiplies.

A loop allocates nothing, and checks no bounds. Numba's cache notices only changes to a loop's own file: after
editing an `inlined` function that another file calls, remove the `__pycache__` folders.
"""

import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np

# How much a loop may do in plain Python: enough for one question, or the candidates that it brings.
QUERIES, FACTS, LOOK_UPS, CELLS = 2, 2500, 150_000, 200_000

# Counting references to arrays would take longer than the loops' own work.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}

_unregistered: list[Callable[..., Any]] = []
_is_compiling, _lock = threading.Event(), threading.Lock()


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Marks a function that loops call."""
    _unregistered.append(function)
    return function


def compile_from_now_on() -> None:
    _is_compiling.set()


def loop[Function: Callable[..., Any]](
    most_plain: int, work: Callable[..., Any] = lambda rows, *_: len(rows)
) -> Callable[[Function], Function]:
    """Once the `work` of any loop's calls adds up to more than its `most_plain`, all loops are compiled."""

    def decorate(function: Function) -> Any:
        done = 0

        @wraps(function)
        def call(*arguments: Any) -> Any:
            nonlocal done
            if not _is_compiling.is_set() and (done := done + work(*arguments)) > most_plain:
                compile_from_now_on()
            if not _is_compiling.is_set():
                return function(*arguments)
            with _lock:
                compiled = _compiled(function)
            return compiled(*map(_in_usual_layout, arguments))

        return call

    return decorate


def _in_usual_layout(argument: Any) -> Any:
    """Each other layout of an array would be compiled anew."""
    if isinstance(argument, np.ndarray) and not (argument.flags.c_contiguous and argument.flags.writeable):
        return argument.copy()
    return argument


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    from numba import extending, njit

    while _unregistered:
        extending.register_jitable(forceinline=True, **_OPTIONS)(_unregistered.pop())
    try:
        return njit(function, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # no folder can be written to
        return njit(function, nogil=True, **_OPTIONS)
