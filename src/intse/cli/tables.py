"""Metrics and predictions as a person reads them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from intse.cli.output import say, show_json, show_rows, show_table

if TYPE_CHECKING:
    from intse.inference.metrics import Evaluation, Metrics
    from intse.inference.prediction import Prediction


def show_metrics(heading: str, rows: Mapping[str, Metrics]) -> None:
    hits = next(iter(rows.values())).hits
    say()
    show_table(
        [heading, "MRR", "MR", *(f"Hits@{k}" for k in hits), "Queries"],
        [
            [
                name,
                f"{row.mrr:.3f}",
                f"{row.mr:,.1f}",
                *(f"{row.hits[k]:.3f}" for k in hits),
                f"{row.queries:,}",
            ]
            for name, row in rows.items()
        ],
    )


def show_evaluation(result: Evaluation) -> None:
    show_metrics(
        f"Filtered, {result.split} facts", {"this model": result, "popularity alone": result.popularity}
    )
    low, high = result.mrr_interval
    say(f"\nMRR {result.mrr:.3f} (95% interval {low:.3f} to {high:.3f}), from {result.facts:,} facts.")
    if result.unseen_facts:
        say(
            f"{result.unseen_facts:,} of them have a label that training lacks, and are ranked like the rest."
        )
    if result.before_refit:
        say("Measured before the model went on to train on these facts too.")


def show_predictions(predictions: Sequence[Prediction], json: bool) -> None:
    if json:
        return show_json([prediction.to_dict() for prediction in predictions])
    header = ["head", "relation", "tail", "score", "known"]
    header += [
        name
        for name in ("head_name", "relation_name", "tail_name")
        if any(getattr(p, name) for p in predictions)
    ]
    return show_rows(header, [[_cell(getattr(row, name)) for name in header] for row in predictions])


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.3f}" if isinstance(value, float) else "" if value is None else str(value)
