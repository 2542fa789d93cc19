"""One HTML page about a run, with no script and nothing to fetch."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from intse.answers import embeddings
from intse.errors import import_extra
from intse.evaluation.metrics import Evaluation, metrics_table, relation_table
from intse.graph.derived import DerivedSummary, derived_summaries
from intse.graph.graph import Graph, Ids, Triple
from intse.io.staging import refuse_existing, staged
from intse.progress import Progress, Update
from intse.web import display, standing

if TYPE_CHECKING:
    from intse.run import Run

_EVERY_RELATION = ""  # "all" may be the label of one
_SUGGESTIONS = 20
_REASONS = 2  # of each kind
_MAPPED_ENTITIES = 3000
_COLOURS = 7
_GATED_RELATIONS = 30


def write_report(run: Run, out: str | os.PathLike[str] | None, overwrite: bool, progress: Progress) -> Path:
    """Write to `out`, or to report.html in the run folder."""
    path = run.path / "report.html" if out is None else Path(out).expanduser()
    if path.is_dir():
        path /= "report.html"
    if not overwrite:
        refuse_existing(path, "Replace it with --overwrite, or choose another name with --out.")
    jinja2 = import_extra("jinja2", "report")
    import_extra("matplotlib", "report")
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with staged(path.parent, overwrite=overwrite) as scratch:  # a bad folder fails before the long work
        with ThreadPoolExecutor(1) as aside:
            derived = aside.submit(derived_summaries, run.graph)
            contents = _contents(run, progress)
        notes = _derived_notes(contents["graph"], derived.result())
        page = templates.get_template("templates/report.html").render(contents, derived=notes)
        (scratch / path.name).write_text(page, encoding="utf-8")
    return path


def _contents(run: Run, progress: Progress) -> dict[str, Any]:
    from intse.web import plots

    drawing = display.Display(run.graph)
    graph = drawing.graph
    split = next((split for split in ("test", "valid") if len(graph.split(split))), None)
    evaluation = overall = run.evaluate(split, relation=_EVERY_RELATION, progress=progress) if split else None
    if overall and run.settings.target in overall.by_relation:
        evaluation = run.evaluate(overall.split)
    suggested = run.suggest(top=2 * _SUGGESTIONS, progress=progress)  # half may mirror the others
    distinct: dict[Triple, Triple] = {}
    for found in suggested:
        fact = found.head, found.relation, found.tail
        distinct.setdefault(drawing.link(fact), fact)
    suggestions = [run.explain(*fact, top=_REASONS) for fact in list(distinct.values())[:_SUGGESTIONS]]
    progress(Update("Drawing", 0))
    bins = run.calibration()
    return {
        "name": run.path.name,
        "graph": graph,
        "summary": run._saved.summary(),
        "evaluation": evaluation,
        "overall": overall,
        "tables": evaluation and overall and _metrics_tables(graph, evaluation, overall),
        "curves": plots.learning_curves(run.history),
        "bins": [(f"{b.predicted:.3f}", f"{b.observed:.3f}", f"{b.count:,}") for b in bins],
        "reliability": bins and plots.reliability(bins),
        "suggestions": suggestions,
        "search_note": suggested.note,
        "display": display,
        "drawing": drawing,
        "standing": standing,
        **_entity_map(run, graph),
        **_attention(run, graph),
    }


def _metrics_tables(
    graph: Graph, evaluation: Evaluation, overall: Evaluation
) -> list[tuple[list[str], list[list[str]]]]:
    categories = {
        f"{category}, predicting the {end}": by_end[end]
        for category, by_end in overall.as_predicted.by_category.items()
        for end in ("head", "tail")
    }
    renamed = {"this model": "network alone"} if evaluation.with_evidence else {}
    rankers = {renamed.get(name, name): row for name, row in evaluation.rankers.items()}
    header, relations = relation_table(overall, {})
    return [
        metrics_table("Ranking", rankers),
        (header, [[graph.relations.shown(label), *figures] for label, *figures in relations]),
        metrics_table("Category", categories),
    ]


def _derived_notes(graph: Graph, rules: Iterable[DerivedSummary]) -> list[str]:
    shown = graph.relations.shown
    named = [
        replace(rule, relation=shown(rule.relation), first=shown(rule.first), second=shown(rule.second))
        for rule in rules
    ]
    return [rule.sentence() for rule in named]


def _entity_map(run: Run, graph: Graph) -> dict[str, Any]:
    from intse.web import plots

    entities = _commonest(graph.train[:, ::2], _MAPPED_ENTITIES)
    roles = _usual_roles(graph)[entities]
    groups = {}
    for role in _commonest(roles, _COLOURS).tolist():
        relation, end = divmod(role, 2)
        name = graph.relations.shown(graph.relations.labels[relation])
        groups[f"{('head', 'tail')[end]} of {name}"] = roles == role
    labels = [graph.entities.shown(graph.entities.labels[entity]) for entity in entities]
    points = embeddings.entity_map(run.model, entities)
    return {
        "map": [plots.scatter(points, groups, labels, width) for width in plots.WIDTHS],
        "mapped": len(labels),
    }


def _usual_roles(graph: Graph) -> Ids:
    """Each entity's commonest place in a fact, as 2 · relation + end. It stands in for the entity's type."""
    role_count = 2 * len(graph.relations)
    keys = graph.train[:, ::2] * role_count + 2 * graph.train[:, 1:2] + [0, 1]
    entities, roles = np.divmod(_commonest(keys), role_count)
    seen, firsts = np.unique(entities, return_index=True)
    usual = np.zeros(len(graph.entities), np.int64)
    usual[seen] = roles[firsts]
    return usual


def _attention(run: Run, graph: Graph) -> dict[str, Any]:
    from intse.web import plots

    relations = _commonest(graph.train[:, 1], _GATED_RELATIONS)
    # The figure compares relations, so it needs two.
    gates = embeddings.mean_gates(run.model, graph, relations) if len(relations) > 1 else None
    if gates is None:
        return {"gated": 0}
    names = [graph.relations.shown(graph.relations.labels[relation]) for relation in relations]
    return {"gated": len(names), "gates": [plots.gate_heatmap(gates, names, width) for width in plots.WIDTHS]}


def _commonest(ids: Ids, most: int | None = None) -> Ids:
    distinct, counts = np.unique(ids, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")[:most]]
