"""The report's first screen: whether predictions beat the baselines, and where they are weakest."""

from intse.evaluation.metrics import Evaluation, RelationMetrics

_WEAKEST = 3
_LEAST_FACTS = 5  # with fewer, a relation's MRR is mostly luck


def baselines(metrics: Evaluation | RelationMetrics) -> dict[str, float]:
    """The MRR of each baseline that the run measured."""
    named = {"popularity": metrics.popularity, "overlap": metrics.overlap}
    return {name: baseline.mrr for name, baseline in named.items() if baseline}


def against_baselines(evaluation: Evaluation) -> str:
    """A sentence. A baseline inside the 95% interval of the model's MRR is neither beaten nor lost to."""
    low, high = evaluation.as_predicted.mrr_interval
    outcomes: dict[str, list[str]] = {}
    for name, mrr in baselines(evaluation).items():
        outcome = "beats" if mrr < low else "loses to" if mrr > high else "is about level with"
        outcomes.setdefault(outcome, []).append(name)
    clauses = [
        f"{outcome} both baselines" if len(names) == 2 else f"{outcome} the {names[0]} baseline"
        for outcome, names in outcomes.items()
    ]
    return f"The model {', and '.join(clauses)}."


def weakest_relations(evaluation: Evaluation) -> dict[str, RelationMetrics]:
    """The lowest MRR first. The best relation is never among them."""
    rows = evaluation.as_predicted.by_relation
    measured = [label for label, row in rows.items() if row.queries >= 2 * _LEAST_FACTS]
    ordered = sorted(measured, key=lambda label: rows[label].mrr)
    return {label: rows[label] for label in ordered[:-1][:_WEAKEST]}
