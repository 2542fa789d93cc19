"""Commands on a trained run."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from intse import api
from intse.cli.options import Columns, Device, Json, RunFolder, Top
from intse.cli.output import say, show_json
from intse.cli.progress import showing_progress
from intse.cli.tables import show_evaluation, show_metrics, show_predictions


def evaluate(
    run: RunFolder,
    split: Annotated[str, Option(help="valid or test.")] = "test",
    hits: Annotated[list[int] | None, Option(metavar="K", help="Also give Hits@K. May be repeated.")] = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Filtered MRR, MR and Hits@k on held-out facts."""
    with showing_progress() as progress:
        result = api.load(run, device=device).evaluate(split, hits=hits or (), progress=progress)
    if json:
        return show_json(result.to_dict())
    show_metrics("Relation", result.by_relation)
    show_metrics(
        "Category",
        {
            f"{name}, {side}": sides[side]
            for name, sides in result.by_category.items()
            for side in ("head", "tail")
        },
    )
    show_metrics("Predicting", result.by_direction)
    show_evaluation(result)
    return say(f"Ties: {result.ties}.")


def predict(
    run: RunFolder,
    head: Annotated[str | None, Option(help="An entity's label or display name.")] = None,
    relation: Annotated[str | None, Option(help="A relation's label.")] = None,
    tail: Annotated[str | None, Option(help="An entity's label or display name.")] = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="Rows of facts with one field blank or ?.")
    ] = None,
    top: Top = 10,
    include_known: Annotated[
        bool, Option("--include-known", help="Also rank facts that the graph has.")
    ] = False,
    candidates: Annotated[
        Path | None, Option(metavar="FILE", help="Only these answers, one to a row.")
    ] = None,
    columns: Columns = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Given two of head, relation and tail, rank the third."""
    answers = api.load(run, device=device).predict(
        head, relation, tail,
        queries=queries, top=top, include_known=include_known, candidates=candidates, columns=columns,
    )  # fmt: skip
    show_predictions(answers, json)


def score(
    run: RunFolder,
    file: Annotated[Path, Argument(metavar="FILE", help="The facts to score.")],
    columns: Columns = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Score each fact in a file, in order."""
    show_predictions(api.load(run, device=device).score(file, columns=columns), json)
