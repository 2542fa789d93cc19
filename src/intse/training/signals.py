"""Holding Ctrl-C, SIGTERM and SIGHUP back until a checkpoint is saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect signals in the list that this yields, and deliver the first on leaving."""
    caught: list[int] = []
    may_handle = threading.current_thread() is threading.main_thread()
    numbers = _STOPPING if may_handle else []
    before = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in numbers
        if signal.getsignal(number) not in (signal.SIG_IGN, None)
    }
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
        raise KeyboardInterrupt  # the program's own handler returned, but training has stopped
