"""What the report and the explorer both show: names, the meaning of the figures, and evidence as chains."""

from dataclasses import dataclass
from typing import Literal

from intse.answers.explanation import Explanation
from intse.graph.graph import Graph, Triple, Vocabulary

Arrow = Literal["forward", "backward", "none"]  # from a fact's head to its tail; only facts have one

PROBABILITY = (
    "A probability is a recovery rate: how often candidates like this one were among the facts hidden in "
    "training. It is not the chance that the fact is true."
)
SCORE = "This run has no probabilities. Its scores are relative: higher is likelier, within one query."


@dataclass(frozen=True)
class Step:
    text: str
    arrow: Arrow
    entity: str


@dataclass(frozen=True)
class Chain:
    """One reason for a fact, drawn from its head to its tail, in display names where the graph has them."""

    start: str
    steps: list[Step]
    strength: str
    basis: str


def shown(vocabulary: Vocabulary, label: str) -> str:
    return vocabulary.names.get(label, label)


def chains(graph: Graph, explanation: Explanation) -> list[Chain]:
    """The paths and traits, most confident first, and then the similar entities."""
    ends = explanation.fact.head, explanation.fact.tail
    reasons = [
        *(
            (
                rule.facts,
                "goes with",
                f"confidence {rule.confidence:.2f}",
                f"holds for {rule.hits:,} of {rule.pairs:,}",
            )
            for rule in sorted(explanation.paths + explanation.traits, key=lambda rule: -rule.confidence)
        ),
        *(
            ([other.fact], "resembles", f"similarity {other.similarity:.2f}", "cosine of embeddings")
            for other in explanation.similar
        ),
    ]
    return [
        Chain(shown(graph.entities, ends[0]), _steps(graph, *ends, facts, bridge), strength, basis)
        for facts, bridge, strength, basis in reasons
    ]


def _steps(graph: Graph, start: str, end: str, facts: list[Triple], bridge: str) -> list[Step]:
    """A walk along the facts. Where they touch only one end, a step called `bridge` joins the other."""
    steps, here = [], start
    first_head, _, first_tail = facts[0]
    if start not in (first_head, first_tail):
        here = first_head if first_tail == end else first_tail
        steps.append(Step(bridge, "none", shown(graph.entities, here)))
    for head, relation, tail in facts:
        arrow: Arrow = "forward" if head == here else "backward"
        here = tail if head == here else head
        steps.append(Step(shown(graph.relations, relation), arrow, shown(graph.entities, here)))
    if here != end:
        steps.append(Step(bridge, "none", shown(graph.entities, end)))
    return steps
