"""A cached property for what threads share."""

from collections.abc import Callable
from functools import cached_property
from threading import RLock
from typing import TYPE_CHECKING, Any


class built_once[Value](cached_property[Value]):
    """Threads wait for the first to build it. With a `cached_property`, each would build its own copy."""

    def __init__(self, build: Callable[[Any], Value]) -> None:
        super().__init__(build)
        self._lock = RLock()

    if not TYPE_CHECKING:  # so that it keeps the base's types

        def __get__(self, instance, owner=None):
            with self._lock:
                return super().__get__(instance, owner)
