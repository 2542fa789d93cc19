"""What the report and the explorer both show: the meaning of the figures, and evidence as chains."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from intse.answers.explanation import Explanation, SharedNeighbours
from intse.graph.graph import Graph, Triple
from intse.graph.twins import Twins
from intse.web.naming import readable

Arrow = Literal["forward", "backward", "none"]  # from a fact's head to its tail; only facts have one

SCORE = "This run has no probabilities. Its scores are relative: higher is likelier, within one query."
LEGEND = (
    "A solid arrow is a known fact, and points from its head to its tail. A dashed line is not a fact: "
    "“goes with” means that such facts tend to come together, and “resembles” that the model finds two "
    "entities alike."
)


def probability_note(missing_share: float) -> str:
    return (
        "A probability is the chance that a candidate is one of the graph's missing facts, if the graph "
        f"lacks {100 * missing_share:g}% of its facts."
    )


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


class Display:
    """Words and draws the explanations of one graph."""

    def __init__(self, graph: Graph) -> None:
        self._original, self.graph = graph, readable(graph)
        twins, labels = Twins(graph.facts, *graph.sizes).relations, graph.relations.labels
        self._inverses: dict[str, set[str]] = {}
        for one, other in zip(twins.first[twins.inverted], twins.second[twins.inverted], strict=True):
            self._inverses.setdefault(labels[one], set()).add(labels[other])
            self._inverses.setdefault(labels[other], set()).add(labels[one])

    def link(self, fact: Triple) -> Triple:
        """The same for a fact and its mirror image, whether by a symmetric relation or by a twin."""
        head, relation, tail = fact
        return min([fact, *((tail, twin, head) for twin in self._inverses.get(relation, ()))])

    def chains(self, explanation: Explanation) -> list[Chain]:
        """The paths and traits, most confident first, and then the similar entities."""
        head, tail = explanation.fact.head, explanation.fact.tail
        distinct: dict[object, Chain] = {}
        for facts, bridge, strength, basis in _reasons(explanation):
            links = tuple(map(self.link, facts))
            steps = _steps(self.graph, head, tail, facts, bridge)
            distinct.setdefault(links, Chain(self.graph.entities.shown(head), steps, strength, basis))
        return list(distinct.values())

    def sentences(self, explanation: Explanation) -> list[str]:
        """One for each kind of neighbour that the two ends share."""
        ends = explanation.fact.head, explanation.fact.tail
        return [self._without_iris(overlap, ends) for overlap in explanation.overlaps]

    def _without_iris(self, overlap: SharedNeighbours, ends: tuple[str, str]) -> str:
        """Only IRIs are renamed: any other name might also be a word of the sentence."""
        before, after = self._original, self.graph
        names = {
            before.entities.shown(label): after.entities.shown(label) for label in (*ends, *overlap.rarest)
        }
        names[before.relations.shown(overlap.relation)] = after.relations.shown(overlap.relation)
        iris = sorted((name for name in names if "://" in name), key=len, reverse=True)
        if not iris:
            return overlap.text
        return re.sub("|".join(map(re.escape, iris)), lambda found: names[found[0]], overlap.text)


def _reasons(explanation: Explanation) -> Iterator[tuple[list[Triple], str, str, str]]:
    """Each one's facts, the name of its dashed step, its strength, and the basis of that."""
    for rule in sorted(explanation.paths + explanation.traits, key=lambda rule: -rule.confidence):
        basis = f"holds for {rule.hits:,} of {rule.pairs:,}"
        yield rule.facts, "goes with", f"confidence {rule.confidence:.2f}", basis
    for other in explanation.similar:
        yield [other.fact], "resembles", f"similarity {other.similarity:.2f}", "cosine of embeddings"


def _steps(graph: Graph, start: str, end: str, facts: list[Triple], bridge: str) -> list[Step]:
    """A walk along the facts. Where they touch only one end, a step called `bridge` joins the other."""
    steps, here = [], start
    first_head, _, first_tail = facts[0]
    if start not in (first_head, first_tail):
        here = first_head if first_tail == end else first_tail
        steps.append(Step(bridge, "none", graph.entities.shown(here)))
    for head, relation, tail in facts:
        arrow: Arrow = "forward" if head == here else "backward"
        here = tail if head == here else head
        steps.append(Step(graph.relations.shown(relation), arrow, graph.entities.shown(here)))
    if here != end:
        steps.append(Step(bridge, "none", graph.entities.shown(end)))
    return steps
