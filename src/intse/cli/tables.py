"""Metrics and predictions as a person reads them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from intse.cells import shown
from intse.cli.output import say, show_json, show_rows, show_table

if TYPE_CHECKING:
    from intse.answers.explanation import Explanation
    from intse.answers.prediction import Prediction
    from intse.evaluation.metrics import Evaluation, Metrics
    from intse.graph.graph import Graph


def show_metrics(heading: str, rows: Mapping[str, Metrics]) -> None:
    from intse.evaluation.metrics import metrics_table

    say()
    show_table(*metrics_table(heading, rows))


def show_evaluation(result: Evaluation) -> None:
    of_relation = f" of {result.relation}" if result.relation else ""
    show_metrics(f"Filtered, {result.split} facts{of_relation}", result.rankers)
    low, high = result.mrr_interval
    say()
    say(f"MRR {result.mrr:.3f} (95% interval {low:.3f} to {high:.3f}), from {result.facts:,} facts.")
    if result.sampled_from:
        say(f"They are a random sample of the split's {result.sampled_from:,}.")
    if result.unseen_facts:
        say(
            f"{result.unseen_facts:,} of them have a label that training lacks, and are ranked like the rest."
        )
    if result.with_evidence:
        say("Predictions use the order with evidence, which also learns from the validation facts.")
    if result.before_refit:
        say("Measured before the model went on to train on these facts too.")


def show_predictions(predictions: Sequence[Prediction], json: bool) -> None:
    if json:
        return show_json([prediction.to_dict() for prediction in predictions])
    header = ["head", "relation", "tail", "score", "known"]
    if any(p.probability is not None for p in predictions):
        header.insert(-1, "probability")
    for name in ("head_name", "relation_name", "tail_name"):
        if any(getattr(p, name) for p in predictions):
            header.append(name)
    return show_rows(header, [[shown(getattr(row, name)) for name in header] for row in predictions])


def show_explanation(explanation: Explanation, graph: Graph) -> None:
    fact, worded = explanation.fact, graph.worded
    figures = ["training never saw one of its labels" if fact.score is None else f"score {fact.score:.3f}"]
    if fact.known:
        figures.append("already known")
    if fact.probability is not None:
        figures.insert(0, f"probability {fact.probability:.3f}")
    say(f"{worded((fact.head, fact.relation, fact.tail))}  ({', '.join(figures)})")
    for overlap in explanation.overlaps:
        say()
        say(f"  {overlap.text}")
    for path in explanation.paths + explanation.traits:
        say()
        for known in path.facts:
            say(f"  {worded(known)}")
        say(f"    {path.named_rule}")
        say(f"    holds for {path.hits:,} of {path.pairs:,}: confidence {path.confidence:.2f}")
    if explanation.similar:
        say()
    for other in explanation.similar:
        entity, resembled = graph.entities.shown(other.entity), graph.entities.shown(other.resembles)
        say(f"  {worded(other.fact)}, and {entity} resembles {resembled} ({other.similarity:.2f})")
    say()
    say(explanation.note)
