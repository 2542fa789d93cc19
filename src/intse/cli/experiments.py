"""Commands that train many runs."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from intse import api
from intse.cli import options
from intse.cli.options import Device, Json, Reading, Training, chosen_settings, with_groups
from intse.cli.output import say, show_json, show_table
from intse.cli.progress import showing_progress
from intse.errors import IntseError


@with_groups
def tune(
    data: options.DataFiles,
    *,
    out: Annotated[Path, Option(metavar="DIR", help="Where the search is kept. Give it again to resume.")],
    method: Annotated[
        Literal["bayes", "grid"], Option(help="Bayesian with pruning, or the paper's grid.")
    ] = "bayes",
    trials: Annotated[int | None, Option(help="Trials in all; by default 30, or the whole grid.")] = None,
    model: options.ModelName = None,
    seed: options.Seed = None,
    training: Training,
    reading: Reading,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Search for the settings with the best validation MRR."""
    keywords = {**reading, **chosen_settings(model=model, seed=seed, **training)}
    with showing_progress() as progress:
        result = api.tune(
            data, out, method=method, trials=trials, device=device, progress=progress, **keywords
        )
    if result is None:  # under torchrun, the first process shows the result
        return None
    if json:
        return show_json(asdict(result))
    show_table(["Setting", "Best"], [(name, f"{value:.4g}") for name, value in result.best.items()])
    say(f"Validation MRR {result.mrr:.3f}, the best of {len(result.trials)} trials.")
    return say(f"Train with: --config {result.config}")


@with_groups
def reproduce(
    table: Annotated[int, Argument(metavar="TABLE", help="Its number in the paper, from 2 to 9.")],
    *,
    data: Annotated[
        list[str] | None,
        Option("--data", metavar="DATA", help="Instead of the table's benchmarks. Repeats make one graph."),
    ] = None,
    seeds: Annotated[str, Option(metavar="A,B,...", help="Each row runs once for each seed.")] = "0",
    out: Annotated[Path, Option(metavar="DIR", help="Where runs are kept and resumed.")] = Path("runs/paper"),
    training: Training,
    reading: Reading,
    layout: Annotated[Literal["table", "markdown", "latex", "json"], Option("--format")] = "table",
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Rerun a table of the paper, beside its printed figures."""
    keywords = {**reading, **chosen_settings(**training)}
    if not all(seed.strip().isdecimal() for seed in seeds.split(",")):
        raise IntseError(f"--seeds takes whole numbers with commas between, not {seeds!r:.80}.")
    numbers = [int(seed) for seed in seeds.split(",")]
    with showing_progress() as progress:
        result = api.reproduce(
            table, data or None, out=out, seeds=numbers, device=device, progress=progress, **keywords
        )
    if result is None:
        return None
    if json or layout == "json":
        return show_json(result.to_dict())
    lines = result.notes
    if layout == "table":
        header, *rows = result.cells()
        show_table(header, rows, result.caption)
    else:
        lines = (result.to_markdown() if layout == "markdown" else result.to_latex()).split("\n")
    for line in lines:
        say(line)
    return None


COMMANDS = (tune, reproduce)
