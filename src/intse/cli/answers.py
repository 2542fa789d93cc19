"""Commands on a trained run."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from intse import api
from intse.cli.options import Columns, Device, Json, RunFolder, Top
from intse.cli.output import say, show_json
from intse.cli.progress import showing_progress
from intse.cli.tables import show_evaluation, show_explanation, show_metrics, show_predictions
from intse.errors import IntseError

if TYPE_CHECKING:
    from intse.export.results import Results

log = logging.getLogger("intse")

Out = Annotated[
    Path | None, Option(metavar="FILE", help="Save the results in a new .tsv, .csv, .parquet or .nt file.")
]
_ENTITY, _RELATION = "An entity's label or display name.", "A relation's label."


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
    head: Annotated[str | None, Option(help=_ENTITY)] = None,
    relation: Annotated[str | None, Option(help=_RELATION)] = None,
    tail: Annotated[str | None, Option(help=_ENTITY)] = None,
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
    type: Annotated[str | None, Option(help="Only answers of this type. Needs --types.")] = None,
    types: Annotated[Path | None, Option(metavar="FILE", help="Rows of a label and its type.")] = None,
    columns: Columns = None,
    out: Out = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Given two of head, relation and tail, rank the third."""
    answers = _load(run, device, out).predict(
        head, relation, tail,
        queries=queries, top=top, include_known=include_known, candidates=candidates,
        type=type, types=types, columns=columns,
    )  # fmt: skip
    _deliver(answers, out, json)


def score(
    run: RunFolder,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="The facts to score.")] = None,
    doubts: Annotated[
        bool, Option("--doubts", help="In place of FILE: list the known facts that the model doubts most.")
    ] = False,
    top: Annotated[int | None, Option(help="How many doubts to list.  [default: 10]")] = None,
    columns: Columns = None,
    out: Out = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Score each fact in a file, in order, or find the graph's doubtful facts."""
    if doubts == (file is not None):
        raise IntseError("Give either a FILE of facts to score, or --doubts.")
    if top is not None and not doubts:
        raise IntseError("--top goes with --doubts. Every row of a FILE is scored.")
    loaded = _load(run, device, out)
    if not doubts:
        return _deliver(loaded.score(file, columns=columns), out, json)
    with showing_progress() as progress:
        found = loaded.doubts(10 if top is None else top, progress=progress)
    return _deliver(found, out, json)


def suggest(
    run: RunFolder,
    relation: Annotated[str | None, Option(help="Only facts of this relation.")] = None,
    top: Top = 10,
    out: Out = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Find the likeliest facts that the graph lacks."""
    with showing_progress() as progress:
        found = _load(run, device, out).suggest(relation, top=top, progress=progress)
    _deliver(found, out, json)


def explain(
    run: RunFolder,
    head: Annotated[str, Option(help=_ENTITY)],
    relation: Annotated[str, Option(help=_RELATION)],
    tail: Annotated[str, Option(help=_ENTITY)],
    top: Annotated[int, Option(help="How many paths, and how many similar entities, to show.")] = 5,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Show the known facts that support a fact."""
    loaded = api.load(run, device=device)
    explanation = loaded.explain(head, relation, tail, top=top)
    if json:
        return show_json(explanation.to_dict())
    return show_explanation(explanation, loaded.graph)


def _load(run: Path, device: str, out: Path | None) -> api.Run:
    """The run, once it is known that the results can be saved."""
    if out is not None:
        from intse.export.results import checked_target

        checked_target(out)
    return api.load(run, device=device)


def _deliver(results: "Results", out: Path | None, json: bool) -> None:
    if out is not None:
        log.info("Saved %s rows in %s", f"{len(results):,}", results.save(out))
    if out is None or json:
        show_predictions(results, json)


COMMANDS = (evaluate, predict, score, suggest, explain)
