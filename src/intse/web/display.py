"""What the report and the explorer both show: names, the meaning of the figures, and evidence as chains."""

from dataclasses import dataclass
from typing import Literal

from intse.graph.graph import Graph, Vocabulary
from intse.inference.explanation import Explanation, Path, Similar

PROBABILITY = "A probability is a recovery rate: how often candidates like this one were a hidden true fact."
SCORE = "This run has no probabilities. Its scores are relative: higher is likelier, within one query."


@dataclass(frozen=True)
class Step:
    text: str
    arrow: Literal["forward", "backward", "none"]  # from a fact's head to its tail; a likeness has none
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
    """The paths, then the similar entities."""
    head = explanation.fact.head
    return [
        *(_chain_of_path(graph, head, path) for path in explanation.paths),
        *(_chain_of_likeness(graph, head, similar) for similar in explanation.similar),
    ]


def _chain_of_path(graph: Graph, start: str, path: Path) -> Chain:
    steps, here = [], start
    for head, relation, tail in path.facts:
        forward = head == here
        here = tail if forward else head
        arrow: Literal["forward", "backward"] = "forward" if forward else "backward"
        steps.append(Step(shown(graph.relations, relation), arrow, shown(graph.entities, here)))
    basis = f"holds for {path.hits:,} of {path.pairs:,} pairs"
    return Chain(shown(graph.entities, start), steps, f"confidence {path.confidence:.2f}", basis)


def _chain_of_likeness(graph: Graph, start: str, similar: Similar) -> Chain:
    head, relation, tail = similar.fact
    known = Step(shown(graph.relations, relation), "forward", shown(graph.entities, tail))
    if head == start:
        steps = [known, Step("resembles", "none", shown(graph.entities, similar.resembles))]
    else:
        steps = [Step("resembles", "none", shown(graph.entities, head)), known]
    strength = f"similarity {similar.similarity:.2f}"
    return Chain(shown(graph.entities, start), steps, strength, "cosine of embeddings")
