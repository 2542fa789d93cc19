"""Running what one of the paper's tables needs."""

import hashlib
import json
import logging
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import torch

from intse import pipeline
from intse.errors import IntseError
from intse.experiments.comparison import Comparison, Figure, Line
from intse.experiments.printed import TABLES, PaperTable, Row
from intse.graph.graph import SPLITS, Graph
from intse.io.reading import read
from intse.models import model_class
from intse.models.randomness import drawing_from
from intse.models.weights import new_model
from intse.progress import Progress
from intse.run import Run
from intse.settings import LIMITS
from intse.settings.resolving import ignored_by
from intse.storage.parts import describe_data
from intse.training.holdout import held_out
from intse.training.planning import settings_for

log = logging.getLogger("intse")

_COUNTS, _PARAMETERS = 2, 6  # the tables that need no training


def reproduce(
    number: int,
    data: Any,
    options: Mapping[str, Any],
    out: Path,
    seeds: Sequence[int],
    chosen: Mapping[str, Any],
    device: str,
    progress: Progress,
) -> Comparison:
    """`chosen` settings apply to every row. With no `data`, the table's own benchmarks are used."""
    if number not in TABLES:
        raise IntseError(f"There is no table {number!r}. Choose from {min(TABLES)} to {max(TABLES)}.")
    if not seeds or len(set(seeds)) < len(seeds):
        raise IntseError("Give one or more different seeds.")
    table = TABLES[number]
    if varied := sorted(chosen.keys() & {"seed", *(name for row in table.rows for name in row.settings)}):
        raise IntseError(f"Table {number} sets {varied[0]} for each of its runs, so it cannot be given.")
    chosen = {"preset": "paper" if number == _PARAMETERS else "default", "evidence": False, **chosen}
    trains = number not in (_COUNTS, _PARAMETERS)
    lines, notes = [], list(table.notes)
    for source in table.datasets if data is None else [data]:
        graph = read(source, **options)
        dataset = _benchmark_with_sizes(graph) or _name_of(source)
        if trains:
            graph = held_out(graph, chosen)  # one split for every row and seed
        for row in table.rows:
            own = _for_row(chosen, row)
            if trains:
                log.info("%s: %s", dataset, row.label)
                runs = (_trained(graph, out, {**own, "seed": seed}, device, progress) for seed in seeds)
                samples = [_figures(run, table, row) for run in runs]
            else:
                samples = [_sizes(graph) if number == _COUNTS else _parameters(graph, own)]
            lines.append(_line(table, row, dataset, samples))
    if any(line.reconstructed for line in lines):
        notes.append(
            "* A reconstruction from a formula alone; it is not expected to match the printed figures."
        )
    budget = {limit: chosen[limit] for limit in LIMITS if chosen.get(limit)}
    changes = {name: value for name, value in chosen.items() if name not in (*LIMITS, "preset", "evidence")}
    return Comparison(
        number, table.title, chosen["preset"], list(seeds) * trains, budget, changes, lines, notes
    )


def _for_row(chosen: Mapping[str, Any], row: Row) -> dict[str, Any]:
    """Where a table compares models, each takes the settings that it has a use for."""
    ignored = ignored_by(model_class(row.settings["model"])) if "model" in row.settings else []
    return {name: value for name, value in chosen.items() if name not in ignored} | {**row.settings}


def _name_of(source: Any) -> str:
    paths = source if isinstance(source, list) else [source]
    are_paths = all(isinstance(path, str | Path) for path in paths)
    return ", ".join(Path(path).name for path in paths) if are_paths else "your data"


def _sizes(graph: Graph) -> dict[str, float]:
    splits = {split: len(graph.split(split)) for split in SPLITS}
    return {"entities": len(graph.entities), "relations": len(graph.relations), **splits}


def _benchmark_with_sizes(graph: Graph) -> str | None:
    """Printed figures belong beside a benchmark's own facts, whatever its file is called."""
    printed = TABLES[_COUNTS].rows[0].printed
    return next((name for name, sizes in printed.items() if sizes == tuple(_sizes(graph).values())), None)


def _parameters(graph: Graph, chosen: Mapping[str, Any]) -> dict[str, float]:
    with torch.device("meta"), drawing_from(torch.Generator()):
        model = new_model(graph, settings_for(graph, chosen))
    return {"parameters": model.parameter_count()}


def _trained(graph: Graph, out: Path, chosen: Mapping[str, Any], device: str, progress: Progress) -> Run:
    """In a folder named after its data and settings, so that tables share runs and resume them."""
    # Rows compare networks, so none gets a teacher by default.
    settings = settings_for(graph, {"teacher_dimension": 0, **chosen})
    identity = json.dumps([describe_data(graph), asdict(replace(settings, checkpoint_seconds=0))])
    folder = out / f"{settings.model}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
    given = {name: value for name, value in asdict(settings).items() if name != "holdout"}
    pipeline.train(pipeline.Request(graph, folder, given, device, resume=True, progress=progress))
    return Run(folder, device=device)


def _figures(run: Run, table: PaperTable, row: Row) -> dict[str, Any]:
    hits = [int(metric.removeprefix("hits@")) for metric in table.metrics if metric.startswith("hits@")]
    result = run.evaluate("test", hits=hits).to_dict()
    if row.within is None:
        return result
    category, direction = row.within
    return result["by_category"].get(category, {}).get(direction, {})


def _line(table: PaperTable, row: Row, dataset: str, samples: Sequence[Mapping[str, Any]]) -> Line:
    figures = {}
    for metric, printed in zip_longest(table.metrics, row.printed.get(dataset, ())):
        values = [sample[metric] for sample in samples if metric in sample]
        mean = statistics.mean(values) if values else None
        figures[metric] = Figure(mean, statistics.stdev(values) if len(values) > 1 else None, values, printed)
    label = row.label + " (a sample)" * any(sample.get("sampled_from") for sample in samples)
    reconstructed = "model" in row.settings and model_class(row.settings["model"]).reconstructed
    return Line(dataset, label, reconstructed, samples[0].get("queries"), figures)
