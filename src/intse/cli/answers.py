"""Commands on a trained run."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypedDict

from typer import Argument, Option

from intse import api
from intse.cli.options import Device, Json, Reading, RunFolder, TypeColumn, file_option, with_groups
from intse.cli.output import say, show_json, show_rows, show_table
from intse.cli.progress import showing_progress
from intse.cli.tables import show_evaluation, show_explanation, show_metrics, show_predictions
from intse.errors import IntseError

if TYPE_CHECKING:
    from intse.export.results import Results

log = logging.getLogger("intse")

Out = Annotated[Path | None, file_option("Save the results in a new .tsv, .csv, .parquet, .nt or .xlsx.")]
Top = Annotated[int, Option(help="How many answers to give.")]
_ENTITY, _RELATION = "An entity's label or display name.", "A relation's label."
OneRelation = Annotated[
    str | None, Option(help="Only this relation. By default the run's target, if it has one; `all` for all.")
]


class Additions(TypedDict):
    facts: Annotated[Path | None, file_option("Take these facts as known, new entities included.", "--with")]
    texts: Annotated[Path | None, file_option("Rows of a new entity and its description.")]
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="For --texts: allow the run's encoder, if not the default.")
    ]


def evaluate(
    run: RunFolder,
    split: Annotated[str, Option(help="valid or test.")] = "test",
    relation: OneRelation = None,
    hits: Annotated[list[int] | None, Option(metavar="K", help="Also give Hits@K. May be repeated.")] = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Filtered MRR, MR and Hits@k on held-out facts."""
    from intse.evaluation.metrics import relation_table

    with showing_progress() as progress:
        loaded = api.load(run, device=device)
        result = loaded.evaluate(split, relation=relation, hits=hits or (), progress=progress)
    if json:
        return show_json(result.to_dict())
    show_table(*relation_table(result, loaded.graph.relations.names), "In the order that predictions use")
    categories = result.by_category
    rows = {f"{name}, {end}": categories[name][end] for name in categories for end in ("head", "tail")}
    show_metrics("Category", rows)
    show_metrics("Predicting", result.by_direction)
    show_evaluation(result)
    return say(f"Ties: {result.ties}.")


@with_groups
def predict(
    run: RunFolder,
    head: Annotated[str | None, Option(help=_ENTITY)] = None,
    relation: Annotated[str | None, Option(help=_RELATION)] = None,
    tail: Annotated[str | None, Option(help=_ENTITY)] = None,
    queries: Annotated[Path | None, file_option("Rows of facts with one field blank or ?.")] = None,
    top: Top = 10,
    include_known: Annotated[bool, Option("--include-known", help="Also rank the graph's facts.")] = False,
    candidates: Annotated[Path | None, file_option("Only these answers, one to a row.")] = None,
    type: Annotated[str | None, Option(help="Only answers of this type.")] = None,
    types: Annotated[Path | None, file_option("Rows of a label and its type, if the run has none.")] = None,
    type_column: TypeColumn = None,
    *,
    added: Additions,
    reading: Reading,
    out: Out = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Given two of head, relation and tail, rank the third."""
    loaded = _extended(_load(run, device, out), added, reading, queries)
    answers = loaded.predict(
        head, relation, tail,
        queries=queries, top=top, include_known=include_known, candidates=candidates,
        type=type, types=types, type_column=type_column, **reading,
    )  # fmt: skip
    _deliver(loaded, answers, out, json)


@with_groups
def score(
    run: RunFolder,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="The facts to score.")] = None,
    doubts: Annotated[
        bool, Option("--doubts", help="In place of FILE: the least likely known facts.")
    ] = False,
    top: Annotated[int | None, Option(help="How many doubts to list.  [default: 10]")] = None,
    *,
    added: Additions,
    reading: Reading,
    out: Out = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Score each fact in a file, in order, or find the graph's doubtful facts."""
    if doubts == (file is not None):
        raise IntseError("Give either a FILE of facts to score, or --doubts.")
    if top is not None and not doubts:
        raise IntseError("--top goes with --doubts. Every row of a FILE is scored.")
    loaded = _extended(_load(run, device, out), added, reading, file)
    if not doubts:
        return _deliver(loaded, loaded.score(file, **reading), out, json)
    with showing_progress() as progress:
        found = loaded.doubts(10 if top is None else top, progress=progress)
    return _deliver(loaded, found, out, json)


def suggest(
    run: RunFolder,
    relation: OneRelation = None,
    top: Top = 10,
    out: Out = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Find the likeliest facts that the graph lacks."""
    loaded = _load(run, device, out)
    with showing_progress() as progress:
        found = loaded.suggest(relation, top=top, progress=progress)
    _deliver(loaded, found, out, json)


@with_groups
def explain(
    run: RunFolder,
    head: Annotated[str, Option(help=_ENTITY)],
    relation: Annotated[str, Option(help=_RELATION)],
    tail: Annotated[str, Option(help=_ENTITY)],
    top: Annotated[int, Option(help="How many reasons of each kind to show.")] = 5,
    *,
    added: Additions,
    reading: Reading,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Show the known facts that support a fact."""
    loaded = _extended(api.load(run, device=device), added, reading)
    explanation = loaded.explain(head, relation, tail, top=top)
    if json:
        return show_json(explanation.to_dict())
    return show_explanation(explanation, loaded.graph)


@with_groups
def review(
    run: RunFolder,
    file: Annotated[Path, Argument(metavar="FILE", help="Facts with a verdict column: accept or reject.")],
    *,
    reading: Reading,
    json: Json = False,
) -> None:
    """Store a reviewer's verdicts in the run."""
    stored = api.load(run).review(file, **reading)
    if json:
        return show_json(asdict(stored))
    say(f"Stored {stored.accepted:,} accepted and {stored.rejected:,} rejected facts in {run}.")
    if stored.changed:
        say(f"{stored.changed:,} of them had the opposite verdict before.")
    if stored.still_stated:
        say(f"{stored.still_stated:,} rejected facts are in the graph, and stay until its file drops them.")
    return None


def similar(
    run: RunFolder,
    entity: Annotated[str, Argument(metavar="ENTITY", help=_ENTITY)],
    top: Top = 10,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """List the entities whose embeddings are nearest to one's own."""
    found = api.load(run, device=device).similar(entity, top=top)
    if json:
        return show_json([neighbour.to_dict() for neighbour in found])
    width = 3 if any(neighbour.name for neighbour in found) else 2
    rows = [[other.entity, f"{other.similarity:.3f}", other.name or ""][:width] for other in found]
    return show_rows(["entity", "similarity", "name"][:width], rows)


def _load(run: Path, device: str, out: Path | None) -> api.Run:
    """The run, once it is known that the results can be saved."""
    if out is not None:
        from intse.export.results import checked_target

        checked_target(out)
    return api.load(run, device=device)


def _extended(run: api.Run, added: Additions, reading: Reading, asked: Path | None = None) -> api.Run:
    """--columns and --where go to the file that is `asked` about if there is one, or else to --with."""
    if added["facts"] is None and added["texts"] is None:
        return run
    if asked is not None:
        return run.with_facts(**added, encoding=reading["encoding"])
    return run.with_facts(**added, **reading)


def _deliver(run: api.Run, results: Results, out: Path | None, json: bool) -> None:
    if out is not None and out.suffix.lower() == ".xlsx":
        results = run.with_reasons(results)
    if out is not None:
        log.info("Saved %s rows in %s", f"{len(results):,}", results.save(out))
    if out is None or json:
        show_predictions(results, json)


COMMANDS = (evaluate, predict, score, suggest, explain, review, similar)
