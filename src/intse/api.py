"""The public functions. Each imports what it needs when called, so importing intse is instant."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from intse.io.options import ReadOptions, TableOptions
from intse.progress import Progress, silent
from intse.run import Data, PathLike, Run
from intse.settings import checked, read_config

if TYPE_CHECKING:
    from intse.answers.explanation import Explanation
    from intse.answers.prediction import Prediction
    from intse.experiments.comparison import Comparison
    from intse.experiments.tuning import Tuning
    from intse.graph.graph import Graph
    from intse.graph.inspection import Inspection
    from intse.io.splits import SplitSummary

log = logging.getLogger("intse")


def read(data: Data, **options: Unpack[TableOptions]) -> Graph:
    """Read a graph. `columns` picks the head, relation and tail; `names` adds display names."""
    from intse.io import reading

    return reading.read(data, **options)


def inspect(data: Data, **options: Unpack[ReadOptions]) -> Inspection:
    """Counts, relation categories, repeats and leaks between splits."""
    from intse.graph import inspection

    return inspection.inspect(read(data, **options))


def split(
    data: Data,
    out: PathLike,
    *,
    valid: float = 0.1,
    test: float = 0.1,
    seed: int = 0,
    date_column: str | int | None = None,
    **options: Unpack[ReadOptions],
) -> SplitSummary:
    """Write a leak-free split into the folder `out`: seeded, or by date."""
    from intse.io.splits import split_to_folder

    return split_to_folder(data, out, valid=valid, test=test, seed=seed, date_column=date_column, **options)


def join_processes() -> None:
    """Under `torchrun`, return in the first process alone. The others share its training, and then exit."""
    from intse.training import team

    team.join()


def train(
    data: Data,
    out: PathLike,
    *,
    config: PathLike | None = None,
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
    init_from: Run | PathLike | None = None,
    tensorboard: PathLike | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Run:
    """Train a model into the run folder `out`.

    Other keywords are settings, such as `model`, `preset`, `epochs`, `time_limit`, `holdout` and `seed`.
    They take precedence over the TOML file `config`, and that over the preset.
    """
    join_processes()
    chosen = {**(read_config(config) if config else {}), **checked(settings)}
    graph = read(data)
    if isinstance(init_from, str | os.PathLike):
        init_from = load(init_from)
    parent = None if init_from is None else init_from._saved

    from intse import pipeline
    from intse.experiments.tensorboard import logging_to

    with logging_to(tensorboard, progress) if tensorboard else nullcontext(progress) as report:
        pipeline.train(pipeline.Request(graph, out, chosen, device, resume, overwrite, parent, report))
    return Run(out, device=device)


def tune(
    data: Data,
    out: PathLike,
    *,
    method: str = "bayes",
    trials: int | None = None,
    device: str = "auto",
    progress: Progress = silent,
    **settings: Any,
) -> Tuning:
    """Search for the best validation MRR, in the folder `out`. Other keywords are settings to hold fixed."""
    from intse.experiments import tuning

    join_processes()
    chosen, trainer = checked(settings), partial(train, device=device)
    return tuning.tune(read(data), Path(out).expanduser(), method, trials, chosen, trainer, progress)


def reproduce(
    table: int,
    data: Data = None,
    *,
    out: PathLike = "runs/paper",
    seeds: Sequence[int] = (0,),
    device: str = "auto",
    progress: Progress = silent,
    **settings: Any,
) -> Comparison:
    """One of the paper's tables, ours beside the printed figures. Other keywords are each row's settings."""
    from intse.experiments import reproducing

    join_processes()
    trainer = partial(train, device=device, progress=progress)
    return reproducing.reproduce(table, data, Path(out), seeds, checked(settings), trainer)


def load(path: PathLike, *, device: str = "auto") -> Run:
    """Open a run folder."""
    run = Run(path, device=device)
    if not run._saved.is_finished:
        log.warning("This run has not finished training; using its best weights so far.")
    return run


@dataclass(frozen=True)
class Demo:
    run: Run
    recovered: list[Prediction]  # held-out facts that the model put first among the unknown answers
    suggestion: Explanation  # the likeliest fact that the run's graph lacks
    is_true: bool  # whether the whole graph of countries has it


def demo(out: PathLike, *, progress: Progress = silent) -> Demo:
    """Train on the embedded graph of countries with some facts hidden, and see which come back."""
    from intse.graph import splitting
    from intse.io import benchmarks

    whole = splitting.split(read(benchmarks.graph_named(benchmarks.DEMO)), valid=0.05, test=0.1)
    # Half of the test facts are left out altogether, so that there is something true to suggest.
    graph, lacking = replace(whole, test=whole.test[::2]), whole.label(whole.test[1::2])
    run = train(graph, out, resume=True, progress=progress)
    first = run._saved.ranks["test"][: len(graph.test)] == 1
    (best,) = run.suggest(top=1, progress=progress)
    fact = best.head, best.relation, best.tail
    return Demo(run, run.score(graph.label(graph.test[first])), run.explain(*fact, top=1), fact in lacking)
