"""How long work tells a caller where it has got to."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Update:
    task: str
    done: float  # from 0 to 1
    loss: float | None = None
    mrr: float | None = None  # the latest on validation facts
    speed: float | None = None  # examples a second
    step: int | None = None
    seconds_left: float | None = None  # of the whole call, where more tasks are to follow this one


Progress = Callable[[Update], None]


def silent(update: Update) -> None:
    pass


def counter(progress: Progress, task: str, total: int) -> Callable[[int], None]:
    """A function to call with the number of items just finished."""
    finished = 0

    def advance(count: int) -> None:
        nonlocal finished
        finished += count
        progress(Update(task, finished / total))

    return advance
