"""Adding verdicts to a graph: a reviewer's, facts given to a trained run, and facts known to be false."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from intse.graph.graph import Graph, Triple, Verdicts
from intse.graph.keys import stated

log = logging.getLogger("intse")


@dataclass(frozen=True)
class Review:
    """Numbers of facts."""

    accepted: int
    rejected: int
    changed: int  # of those, how many had the opposite verdict before
    still_stated: int  # rejected, though the graph has them; they stay until its file drops them


def reviewed(graph: Graph, accepted: Sequence[Triple], rejected: Sequence[Triple]) -> tuple[Graph, Review]:
    """A later verdict replaces an earlier one. An unknown label is refused, as a likely slip."""
    true, false = (_by_label(graph, triples, graph.entities.known_label) for triples in (accepted, rejected))
    before, known = graph.verdicts, stated(graph, true | false)
    verdicts = Verdicts(
        false=(before.false - true) | (false - known),
        accepted=(before.accepted - false) | (true - known),
        withdrawn=before.withdrawn - true,
    )
    changed = len(before.false & true) + len(before.accepted & false)
    return replace(graph, verdicts=verdicts), Review(len(true), len(false), changed, len(false & known))


def with_additions(graph: Graph, true: Sequence[Triple], false: Sequence[Triple]) -> Graph:
    """They replace earlier verdicts, and may name new entities. One given as true and as false is true."""
    accepted = _by_label(graph, true, graph.entities.label_of)
    refused = _by_label(graph, false, graph.entities.label_of) - accepted
    entities = graph.entities.extended(label for fact in accepted | refused for label in fact[::2])
    before = graph.verdicts
    verdicts = Verdicts(
        false=(before.false - accepted) | refused,
        accepted=(before.accepted - refused) | accepted,
        withdrawn=before.withdrawn - accepted,
    )
    return replace(graph, entities=entities, verdicts=verdicts)


def with_false_facts(graph: Graph, triples: Sequence[Triple]) -> Graph:
    """A fact that is stated both true and false is true."""
    if both := stated(graph, triples):
        log.warning(
            "Facts stated both true and false are kept as true: %d, such as %.200r.", len(both), min(both)
        )
    return replace(graph, verdicts=replace(graph.verdicts, false=graph.verdicts.false.union(triples) - both))


def _by_label(graph: Graph, triples: Iterable[Triple], entity: Callable[[str], str]) -> frozenset[Triple]:
    """They may be given in display names."""
    return frozenset((entity(h), graph.relations.known_label(r), entity(t)) for h, r, t in triples)
