"""Facts given to a trained run. They count as a reviewer's verdicts do, and may name new entities."""

from collections.abc import Sequence
from dataclasses import replace

from intse.graph.graph import Graph, Triple, Verdicts


def with_additions(graph: Graph, true: Sequence[Triple], false: Sequence[Triple]) -> Graph:
    """They replace any earlier verdict. One that is given as both true and false is true."""
    accepted = _by_label(graph, true)
    refused = _by_label(graph, false) - accepted
    entities = graph.entities.extended(label for fact in accepted | refused for label in fact[::2])
    before = graph.verdicts
    verdicts = Verdicts(
        false=(before.false - accepted) | refused,
        accepted=(before.accepted - refused) | accepted,
        withdrawn=before.withdrawn - accepted,
    )
    return replace(graph, entities=entities, verdicts=verdicts)


def _by_label(graph: Graph, triples: Sequence[Triple]) -> frozenset[Triple]:
    entity, relations = graph.entities.label_of, graph.relations
    return frozenset((entity(h), relations.labels[relations.id_of(r)], entity(t)) for h, r, t in triples)
