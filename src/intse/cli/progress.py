"""Progress on standard error: a bar on a terminal, and otherwise a line now and then."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from intse.progress import Progress, Update, silent

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress() -> Iterator[Progress]:
    if os.environ.get("RANK", "0") != "0":  # under torchrun, the processes share one terminal
        yield silent
        return
    describer = _Describer()
    if not sys.stderr.isatty():
        yield describer.log
        return

    from rich import progress as rich
    from rich.console import Console

    columns = ("{task.description}", rich.BarColumn(bar_width=20), "{task.fields[details]}")
    with rich.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=1, details="")
        yield lambda update: bar.update(
            task, description=update.task, completed=update.done, details=describer.details(update)
        )


class _Describer:
    def __init__(self) -> None:
        self._first, self._since = Update("", 0), 0.0
        self._logged = time.monotonic()

    def details(self, update: Update) -> str:
        now = time.monotonic()
        if update.task != self._first.task:
            self._first, self._since = update, now
        details = [f"{update.done:4.0%}"]
        for template, value in (
            ("loss {:.4g}", update.loss),
            ("MRR {:.3f}", update.mrr),
            ("{:,.0f}/s", update.speed),
        ):
            if value is not None:
                details.append(template.format(value))
        left = update.seconds_left
        if left is None and (gained := update.done - self._first.done) > 0:
            left = (now - self._since) * (1 - update.done) / gained
        if left is not None:
            minutes, seconds = divmod(round(left), 60)
            details.append(f"{minutes}:{seconds:02} left")
        return "  ".join(details)

    def log(self, update: Update) -> None:
        details = self.details(update)
        if time.monotonic() - self._logged >= _SECONDS_BETWEEN_LINES:
            self._logged = time.monotonic()
            print(update.task, details, file=sys.stderr, flush=True)
