"""One HTML page about a run, with no script and nothing to fetch."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from intse.answers import embeddings
from intse.errors import import_extra
from intse.evaluation.metrics import Evaluation, metrics_table
from intse.export.files import refuse_existing, staged
from intse.graph.graph import Graph, Ids
from intse.progress import Progress, Update
from intse.web import display
from intse.web.display import shown

if TYPE_CHECKING:
    from intse.run import Run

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
        page = templates.get_template("templates/report.html").render(_contents(run, progress))
        (scratch / path.name).write_text(page, encoding="utf-8")
    return path


def _contents(run: Run, progress: Progress) -> dict[str, Any]:
    from intse.web import plots

    graph = run.graph
    split = next((split for split in ("test", "valid") if len(graph.split(split))), None)
    evaluation = run.evaluate(split, progress=progress) if split else None
    suggested = run.suggest(top=_SUGGESTIONS, progress=progress)
    suggestions = [run.explain(fact.head, fact.relation, fact.tail, top=_REASONS) for fact in suggested]
    progress(Update("Drawing", 0))
    bins = run.calibration()
    return {
        "name": run.path.name,
        "graph": graph,
        "summary": run.summary(),
        "evaluation": evaluation,
        "tables": evaluation and _metrics_tables(graph, evaluation),
        "curves": plots.learning_curves(run.history),
        "bins": [(f"{b.predicted:.3f}", f"{b.observed:.3f}", f"{b.count:,}") for b in bins],
        "reliability": bins and plots.reliability([b.predicted for b in bins], [b.observed for b in bins]),
        "suggestions": suggestions,
        "search_note": suggested.note,
        "display": display,
        **_entity_map(run),
        **_attention(run),
    }


def _metrics_tables(graph: Graph, evaluation: Evaluation) -> list[tuple[list[str], list[list[str]]]]:
    categories = {
        f"{category}, predicting the {side}": sides[side]
        for category, sides in evaluation.by_category.items()
        for side in ("head", "tail")
    }
    names = graph.relations.names
    relations = {
        f"{names[label]} ({label})" if label in names else label: metrics
        for label, metrics in sorted(evaluation.by_relation.items(), key=lambda item: -item[1].queries)
    }
    groups: dict[str, Any] = {"Ranking": evaluation.rankers, "Category": categories, "Relation": relations}
    return [metrics_table(heading, rows) for heading, rows in groups.items()]


def _entity_map(run: Run) -> dict[str, Any]:
    from intse.web import plots

    graph = run.graph
    entities = _commonest(graph.train[:, ::2], _MAPPED_ENTITIES)
    roles = _usual_roles(graph)[entities]
    groups = {}
    for role in _commonest(roles, _COLOURS).tolist():
        relation, side = divmod(role, 2)
        name = shown(graph.relations, graph.relations.labels[relation])
        groups[f"{('head', 'tail')[side]} of {name}"] = roles == role
    labels = [shown(graph.entities, graph.entities.labels[entity]) for entity in entities]
    return {
        "map": plots.scatter(embeddings.entity_map(run.model, entities), groups, labels),
        "mapped": len(labels),
    }


def _usual_roles(graph: Graph) -> Ids:
    """Each entity's commonest place in a fact, as 2 · relation + side. It stands in for the entity's type."""
    role_count = 2 * len(graph.relations)
    keys = graph.train[:, ::2] * role_count + 2 * graph.train[:, 1:2] + [0, 1]
    entities, roles = np.divmod(_commonest(keys), role_count)
    seen, firsts = np.unique(entities, return_index=True)
    usual = np.zeros(len(graph.entities), np.int64)
    usual[seen] = roles[firsts]
    return usual


def _attention(run: Run) -> dict[str, Any]:
    from intse.web import plots

    graph = run.graph
    relations = _commonest(graph.train[:, 1], _GATED_RELATIONS)
    # The figure compares relations, so it needs two.
    gates = embeddings.mean_gates(run.model, graph, relations) if len(relations) > 1 else None
    if gates is None:
        return {"gated": 0}
    names = [shown(graph.relations, graph.relations.labels[relation]) for relation in relations]
    return {"gated": len(names), "gates": plots.gate_heatmap(gates, names)}


def _commonest(ids: Ids, most: int | None = None) -> Ids:
    distinct, counts = np.unique(ids, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")[:most]]
