"""The public functions. Each imports what it needs when called, so importing intse is instant."""

from __future__ import annotations  # or `inspect.signature` would fail on names imported only for typing

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

from intse.errors import import_extra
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


def _in_first_process[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Under `torchrun` the other processes share whatever the function trains, and then get None."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if "RANK" not in os.environ:  # so bad input is refused before PyTorch is imported
            return function(*arguments, **keywords)
        from intse import pipeline
        from intse.training.distributed import world

        if not world.is_first():
            pipeline.assist(str(keywords.get("device", "auto")))
            return cast(Result, None)
        with world.leading():
            return function(*arguments, **keywords)

    return call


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


@_in_first_process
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
    **keywords: Any,
) -> Run:
    """Train a model into the run folder `out`. Under `torchrun`, every process but the first gets None.

    Other keywords are those of `read`, or settings such as `target`, `model`, `time_limit` and `seed`.
    Settings take precedence over the TOML file `config`, and that over the preset.
    """
    options, settings = _options_and_settings(keywords)
    chosen = {**(read_config(config) if config else {}), **settings}
    graph = read(data, **options)

    from intse import pipeline
    from intse.experiments.tensorboard import logging_to

    parent = None if init_from is None else _path_of(init_from)
    with logging_to(tensorboard, progress) if tensorboard else nullcontext(progress) as report:
        pipeline.train(pipeline.Request(graph, out, chosen, device, resume, overwrite, parent, report))
    return Run(out, device=device)


def calibrate(
    run: Run | PathLike,
    *,
    missing_share: float | None = None,
    overwrite: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Run:
    """Fit evidence and probabilities for a run whose validation facts its weights have not seen.

    A run that has them already is fitted again only with `overwrite` or a `missing_share`.
    """
    from intse import pipeline

    pipeline.calibrate(_path_of(run), checked({"missing_share": missing_share}), overwrite, device, progress)
    return Run(_path_of(run), device=device)


@_in_first_process
def tune(
    data: Data,
    out: PathLike,
    *,
    method: str = "bayes",
    trials: int | None = None,
    device: str = "auto",
    progress: Progress = silent,
    **keywords: Any,
) -> Tuning:
    """Search for the best validation MRR. Other keywords are those of `read`, or settings to hold fixed."""
    import_extra("optuna", "tune")
    from intse.experiments import tuning

    options, chosen = _options_and_settings(keywords)
    return tuning.tune(
        read(data, **options), Path(out).expanduser(), method, trials, chosen, device, progress
    )


@_in_first_process
def reproduce(
    table: int,
    data: Data = None,
    *,
    out: PathLike = "runs/paper",
    seeds: Sequence[int] = (0,),
    device: str = "auto",
    progress: Progress = silent,
    **keywords: Any,
) -> Comparison:
    """One of the paper's tables, beside its printed figures. Other keywords are `read`'s, or settings."""
    from intse.experiments import reproducing

    options, chosen = _options_and_settings(keywords)
    return reproducing.reproduce(table, data, options, Path(out), seeds, chosen, device, progress)


def _options_and_settings(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    options = {name: value for name, value in keywords.items() if name in TableOptions.__optional_keys__}
    return options, checked({name: value for name, value in keywords.items() if name not in options})


def _path_of(run: Run | PathLike) -> PathLike:
    return run.path if isinstance(run, Run) else run


def load(path: PathLike, *, device: str = "auto") -> Run:
    """Open a run folder."""
    from intse.storage.saved import has_finished

    run = Run(path, device=device)
    if not has_finished(path):
        log.warning("This run has not finished training; using its best weights so far.")
    return run


@dataclass(frozen=True)
class Demo:
    run: Run
    recovered: list[Prediction]  # held-out facts that the model put first among the unknown answers
    suggestion: Explanation  # the likeliest fact that the run's graph lacks
    is_true: bool  # whether the whole graph of countries has it


def demo(out: PathLike, *, device: str = "auto", progress: Progress = silent) -> Demo:
    """Train on the embedded graph of countries with some facts hidden, and see which come back."""
    from intse.graph import splitting
    from intse.io import benchmarks
    from intse.storage.saved import SavedRun

    whole = splitting.split(read(benchmarks.graph_named(benchmarks.DEMO)), valid=0.05, test=0.1)
    # Half of the test facts are left out altogether, so that there is something true to suggest.
    graph, lacking = replace(whole, test=whole.test[::2]), whole.label(whole.test[1::2])
    run = train(graph, out, resume=True, device=device, progress=progress)
    first = SavedRun(out).ranks["test"][: len(graph.test)] == 1
    (best,) = run.suggest(top=1, progress=progress)
    fact = best.head, best.relation, best.tail
    return Demo(run, run.score(graph.label(graph.test[first])), run.explain(*fact, top=1), fact in lacking)
