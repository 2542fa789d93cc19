"""Running what one of the paper's tables needs."""

from __future__ import annotations

import hashlib
import json
import logging
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from intse.errors import IntseError
from intse.experiments.comparison import Comparison, Figure, Line
from intse.experiments.printed import TABLES, PaperTable, Row
from intse.graph.graph import SPLITS, Graph
from intse.io.reading import read
from intse.models import model_class
from intse.models.weights import new_model
from intse.storage.parts import describe_data
from intse.training.holdout import held_out
from intse.training.presets import LIMITS, resolve

if TYPE_CHECKING:
    from intse.run import Run

log = logging.getLogger("intse")

_COUNTS, _PARAMETERS = 2, 6  # the tables that need no training


def reproduce(
    number: int,
    data: Any,
    out: Path,
    seeds: Sequence[int],
    chosen: Mapping[str, Any],
    train: Callable[..., Run],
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
        graph = read(source)
        dataset = _benchmark_with_sizes(graph) or (
            Path(source).name if isinstance(source, str | Path) else "your data"
        )
        if trains:
            graph = held_out(graph, chosen.get("holdout"), 0)  # one split for every row and seed
        runs = _Runs(graph, out, train)
        for row in table.rows:
            if trains:
                log.info("%s: %s", dataset, row.label)
                samples = [runs.figures(table, row, {**chosen, "seed": seed}) for seed in seeds]
            else:
                samples = [
                    _sizes(graph) if number == _COUNTS else _parameters(graph, {**chosen, **row.settings})
                ]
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


def _sizes(graph: Graph) -> dict[str, float]:
    splits = {split: len(graph.split(split)) for split in SPLITS}
    return {"entities": len(graph.entities), "relations": len(graph.relations), **splits}


def _benchmark_with_sizes(graph: Graph) -> str | None:
    """Printed figures belong beside a benchmark's own facts, whatever its file is called."""
    printed = TABLES[_COUNTS].rows[0].printed
    return next((name for name, sizes in printed.items() if sizes == tuple(_sizes(graph).values())), None)


def _parameters(graph: Graph, chosen: Mapping[str, Any]) -> dict[str, float]:
    with torch.device("meta"):
        model = new_model(graph, resolve(graph, chosen))
    return {"parameters": model.parameter_count()}


@dataclass(frozen=True)
class _Runs:
    """Run folders named after their data and settings, so that tables share them and resume them."""

    graph: Graph
    out: Path
    train: Callable[..., Run]

    def figures(self, table: PaperTable, row: Row, chosen: Mapping[str, Any]) -> dict[str, Any]:
        # Rows compare networks, so none gets a teacher by default.
        settings = resolve(self.graph, {"teacher_dimension": 0, **chosen, **row.settings})
        identity = json.dumps([describe_data(self.graph), asdict(replace(settings, checkpoint_seconds=0))])
        folder = self.out / f"{settings.model}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
        given = {name: value for name, value in asdict(settings).items() if name != "holdout"}
        hits = [int(metric.removeprefix("hits@")) for metric in table.metrics if metric.startswith("hits@")]
        result = self.train(self.graph, folder, resume=True, **given).evaluate("test", hits=hits).to_dict()
        if row.within is None:
            return result
        category, direction = row.within
        return result["by_category"].get(category, {}).get(direction, {})


def _line(table: PaperTable, row: Row, dataset: str, samples: Sequence[Mapping[str, Any]]) -> Line:
    figures = {}
    for metric, printed in zip(
        table.metrics, row.printed.get(dataset, [None] * len(table.metrics)), strict=True
    ):
        values = [sample[metric] for sample in samples if metric in sample]
        mean = statistics.mean(values) if values else None
        figures[metric] = Figure(mean, statistics.stdev(values) if len(values) > 1 else None, values, printed)
    label = row.label + " (a sample)" * any(sample.get("sampled_from") for sample in samples)
    reconstructed = "model" in row.settings and model_class(row.settings["model"]).reconstructed
    return Line(dataset, label, reconstructed, samples[0].get("queries"), figures)
