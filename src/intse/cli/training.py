"""Commands that train."""

import shlex
from pathlib import Path
from typing import Annotated, TypedDict, get_args

from typer import Option

from intse import api
from intse.cli import options
from intse.cli.options import Device, Json, chosen_settings, file_option, setting, with_groups
from intse.cli.output import say, show_json, show_table
from intse.cli.progress import showing_progress
from intse.cli.tables import show_evaluation, show_explanation
from intse.settings import FIELDS

_RECOVERED_FOR_EACH_RELATION = 3

MissingShare = Annotated[float | None, setting("missing_share", "FRACTION")]
NewRun = Annotated[Path, Option(metavar="RUN", help="The run folder to write.")]


class Tables(TypedDict):
    names: Annotated[Path | None, file_option("Rows of a label and its display name.")]
    relation_names: Annotated[Path | None, file_option("Rows of a relation and its display name.")]
    types: Annotated[Path | None, file_option("Rows of a label and its type.")]
    texts: Annotated[Path | None, file_option("Rows of a label and its description.")]
    vectors: Annotated[Path | None, file_option("Rows of a label and its own vector of numbers.")]
    false: options.FalseFacts
    name_column: Annotated[str | None, Option(metavar="COLUMN", help="The column of --names with the names.")]
    type_column: options.TypeColumn
    text_column: Annotated[str | None, Option(metavar="COLUMN", help="The column of --texts with the texts.")]


class Flags(options.Training):
    target: Annotated[str | None, setting("target", "RELATION")]
    model: options.ModelName
    holdout: Annotated[float | None, setting("holdout", "FRACTION")]
    missing_share: MissingShare
    seed: options.Seed
    encoder: Annotated[str | None, setting("encoder", "NAME")]


@with_groups
def train(
    data: options.DataFiles,
    *,
    out: NewRun,
    flags: Flags,
    config: Annotated[Path | None, file_option("Settings in TOML, as name = value lines.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the run's last checkpoint.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in --out.")] = False,
    init_from: Annotated[Path | None, Option(metavar="RUN", help="Start from another run's weights.")] = None,
    reading: options.Reading,
    tables: Tables,
    tensorboard: Annotated[Path | None, Option(metavar="DIR", help="Log curves for TensorBoard.")] = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Train a model, and measure it on held-out facts."""
    with showing_progress() as progress:
        run = api.train(
            data, out, config=config, device=device, resume=resume, overwrite=overwrite, init_from=init_from,
            tensorboard=tensorboard, progress=progress, **reading, **tables, **chosen_settings(**flags),
        )  # fmt: skip
    if run is None:  # under torchrun, the first process shows the result
        return
    if json:
        show_json(run.summary())
    else:
        _show_result(run)
        say(f"Saved in {out}")


def calibrate(
    run: options.RunFolder,
    missing_share: MissingShare = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Fit again, if the run has evidence.")] = False,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Fit evidence and probabilities for a run that has none."""
    with showing_progress() as progress:
        fitted = api.calibrate(
            run, missing_share=missing_share, overwrite=overwrite, device=device, progress=progress
        )
    if json:
        show_json(fitted.summary())
    else:
        show_evaluation(fitted.evaluate("test" if len(fitted.graph.test) else "valid"))
        say(f"Saved evidence and probabilities in {run}")


def _show_result(run: api.Run) -> None:
    summary = run.summary()
    if summary["reconstructed"]:
        say(f"{run.settings.model} is a reconstruction from a formula; its sizes and training are inferred.")
    say(
        f"Trained {run.settings.model} ({summary['parameters']:,} parameters) on {summary['examples']:,} "
        f"examples in {summary['seconds']:,.1f} s."
    )
    if split := next((split for split in ("test", "valid") if summary[split]), None):
        show_evaluation(run.evaluate(split))
    else:
        say("No facts were held out, so there are no metrics.")


def demo(out: NewRun = Path("intse-demo"), device: Device = "auto", json: Json = False) -> None:
    """Train on a small graph of countries, and see it recover hidden facts."""
    with showing_progress() as progress:
        result = api.demo(out, device=device, progress=progress)
    if json:
        recovered = [fact.to_dict() for fact in result.recovered]
        return show_json(
            {**result.run.summary(), "recovered": recovered, "suggestion": result.suggestion.to_dict()}
        )
    say("Countries with their borders, languages, currencies and continents, from GeoNames (CC BY 4.0).")
    _show_result(result.run)
    by_relation: dict[str, list[tuple[str, str, str]]] = {}
    for fact in result.recovered:
        by_relation.setdefault(fact.relation, []).append((fact.head, fact.relation, fact.tail))
    show_table(
        ["head", "relation", "tail"],
        [row for rows in by_relation.values() for row in rows[:_RECOVERED_FOR_EACH_RELATION]],
        f"It put {len(result.recovered)} of {len(result.run.graph.test)} hidden facts first, among them:",
    )
    folder = shlex.quote(str(out))
    say()
    say("Try next:")
    say(f"  intse suggest {folder}")
    say(f"  intse predict {folder} --head Austria --relation borders --include-known")
    say(f"  intse evaluate {folder}")
    say("  intse train your-facts.csv --out runs/first")
    say()
    verdict = "GeoNames confirms" if result.is_true else "GeoNames does not have"
    say(f"Some facts were left out altogether. Its best suggestion, which {verdict}, and why:")
    return show_explanation(result.suggestion, result.run.graph)


def settings(json: Json = False) -> None:
    """List the settings that --set and --config take."""
    described = {
        name: {"type": " | ".join(get_args(item.type)) or item.type.__name__, "help": item.metadata["help"]}  # type: ignore[union-attr]
        for name, item in FIELDS.items()
    }
    if json:
        show_json(described)
    else:
        show_table(
            ["Setting", "Takes", "Meaning"], [(name, *row.values()) for name, row in described.items()]
        )


COMMANDS = (demo, train, calibrate, settings)
