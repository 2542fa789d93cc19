"""Adding a reviewer's verdicts to a graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from intse.graph.answers import AnswerIndex
from intse.graph.graph import Graph, Triple, Verdicts


@dataclass(frozen=True)
class Review:
    """Numbers of facts."""

    accepted: int
    rejected: int
    changed: int  # of those, how many had the opposite verdict before
    still_stated: int  # rejected, though the graph has them; they stay until its file drops them


def reviewed(graph: Graph, accepted: Sequence[Triple], rejected: Sequence[Triple]) -> tuple[Graph, Review]:
    """A later verdict replaces an earlier one. An unknown label is refused, as a likely slip."""
    true, false = _by_label(graph, accepted), _by_label(graph, rejected)
    judged = graph.ids(true | false)
    stated = frozenset(graph.label(judged[AnswerIndex(graph.facts, *graph.sizes).holds(judged)]))
    before = graph.verdicts
    verdicts = Verdicts(
        false=(before.false - true) | (false - stated),
        accepted=(before.accepted - false) | (true - stated),
        withdrawn=before.withdrawn - true,
    )
    changed = len(before.false & true) + len(before.accepted & false)
    return replace(graph, verdicts=verdicts), Review(len(true), len(false), changed, len(false & stated))


def _by_label(graph: Graph, triples: Sequence[Triple]) -> frozenset[Triple]:
    """A sheet may give display names."""
    entity, relation = graph.entities.id_of, graph.relations.id_of
    ids = np.array([(entity(h), relation(r), entity(t)) for h, r, t in triples], np.int64)
    return frozenset(graph.label(ids.reshape(-1, 3)))
