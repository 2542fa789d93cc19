"""Commands on a trained run."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from intse import api
from intse.cli.options import Columns, Device, Encoding, Json, RunFolder, Top, TypeColumn, Where
from intse.cli.output import say, show_json, show_rows
from intse.cli.progress import showing_progress
from intse.cli.tables import show_evaluation, show_explanation, show_metrics, show_predictions, show_relations
from intse.errors import IntseError
from intse.io.options import ReadOptions

if TYPE_CHECKING:
    from intse.export.results import Results

log = logging.getLogger("intse")

Out = Annotated[
    Path | None,
    Option(metavar="FILE", help="Save the results in a new .tsv, .csv, .parquet, .nt or .xlsx file."),
]
With = Annotated[
    Path | None,
    Option("--with", metavar="FILE", help="Answer as if these facts were known. They may name new entities."),
]
NewTexts = Annotated[
    Path | None, Option("--texts", metavar="FILE", help="Rows of a new entity and its description.")
]
AllowedEncoder = Annotated[
    str | None, Option(metavar="NAME", help="For --texts: allow the run's encoder, if it is not the default.")
]
_ENTITY, _RELATION = "An entity's label or display name.", "A relation's label."
OneRelation = Annotated[
    str | None, Option(help="Only this relation. By default the run's target, if it has one; `all` for all.")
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
    with showing_progress() as progress:
        loaded = api.load(run, device=device)
        result = loaded.evaluate(split, relation=relation, hits=hits or (), progress=progress)
    if json:
        return show_json(result.to_dict())
    show_relations(result, loaded.graph)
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
    type: Annotated[str | None, Option(help="Only answers of this type.")] = None,
    types: Annotated[
        Path | None, Option(metavar="FILE", help="Rows of a label and its type, if the run has none.")
    ] = None,
    type_column: TypeColumn = None,
    with_facts: With = None,
    texts: NewTexts = None,
    encoder: AllowedEncoder = None,
    columns: Columns = None,
    where: Where = None,
    encoding: Encoding = None,
    out: Out = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Given two of head, relation and tail, rank the third."""
    options: ReadOptions = {"columns": columns, "where": where, "encoding": encoding}
    loaded = _extended(
        _load(run, device, out),
        with_facts,
        texts,
        encoder,
        options if queries is None else {"encoding": encoding},
    )
    answers = loaded.predict(
        head, relation, tail,
        queries=queries, top=top, include_known=include_known, candidates=candidates,
        type=type, types=types, type_column=type_column, **options,
    )  # fmt: skip
    _deliver(loaded, answers, out, json)


def score(
    run: RunFolder,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="The facts to score.")] = None,
    doubts: Annotated[
        bool, Option("--doubts", help="In place of FILE: list the known facts that the model doubts most.")
    ] = False,
    top: Annotated[int | None, Option(help="How many doubts to list.  [default: 10]")] = None,
    with_facts: With = None,
    texts: NewTexts = None,
    encoder: AllowedEncoder = None,
    columns: Columns = None,
    where: Where = None,
    encoding: Encoding = None,
    out: Out = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Score each fact in a file, in order, or find the graph's doubtful facts."""
    if doubts == (file is not None):
        raise IntseError("Give either a FILE of facts to score, or --doubts.")
    if top is not None and not doubts:
        raise IntseError("--top goes with --doubts. Every row of a FILE is scored.")
    options: ReadOptions = {"columns": columns, "where": where, "encoding": encoding}
    loaded = _extended(
        _load(run, device, out), with_facts, texts, encoder, options if doubts else {"encoding": encoding}
    )
    if not doubts:
        return _deliver(loaded, loaded.score(file, **options), out, json)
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


def explain(
    run: RunFolder,
    head: Annotated[str, Option(help=_ENTITY)],
    relation: Annotated[str, Option(help=_RELATION)],
    tail: Annotated[str, Option(help=_ENTITY)],
    top: Annotated[int, Option(help="How many reasons of each kind to show.")] = 5,
    with_facts: With = None,
    texts: NewTexts = None,
    encoder: AllowedEncoder = None,
    columns: Columns = None,
    where: Where = None,
    encoding: Encoding = None,
    device: Device = "auto",
    json: Json = False,
) -> None:
    """Show the known facts that support a fact."""
    options: ReadOptions = {"columns": columns, "where": where, "encoding": encoding}
    loaded = _extended(api.load(run, device=device), with_facts, texts, encoder, options)
    explanation = loaded.explain(head, relation, tail, top=top)
    if json:
        return show_json(explanation.to_dict())
    return show_explanation(explanation, loaded.graph)


def review(
    run: RunFolder,
    file: Annotated[Path, Argument(metavar="FILE", help="Facts with a verdict column: accept or reject.")],
    columns: Columns = None,
    where: Where = None,
    encoding: Encoding = None,
    json: Json = False,
) -> None:
    """Store a reviewer's verdicts in the run."""
    stored = api.load(run).review(file, columns=columns, where=where, encoding=encoding)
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


def _extended(
    run: api.Run, facts: Path | None, texts: Path | None, encoder: str | None, options: ReadOptions
) -> api.Run:
    if facts is None and texts is None:
        return run
    return run.with_facts(facts, texts=texts, encoder=encoder, **options)


def _deliver(run: api.Run, results: "Results", out: Path | None, json: bool) -> None:
    if out is not None and out.suffix.lower() == ".xlsx":
        results = run.with_reasons(results)
    if out is not None:
        log.info("Saved %s rows in %s", f"{len(results):,}", results.save(out))
    if out is None or json:
        show_predictions(results, json)


COMMANDS = (evaluate, predict, score, suggest, explain, review, similar)
