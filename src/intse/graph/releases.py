"""What a new release of a graph takes over from the one before: descriptions, verdicts and accepted facts."""

from dataclasses import dataclass, replace

import numpy as np

from intse.graph.graph import Facts, Graph, Triple, Verdicts, Vocabulary
from intse.graph.keys import are_stated, distinct_facts, keys_in, stated


@dataclass(frozen=True)
class Lineage:
    """What a run's ancestors knew, and its own facts do not show."""

    trained: frozenset[Triple] = frozenset()  # by an ancestor, and absent from this graph
    accepted: frozenset[Triple] = frozenset()  # training facts that come from a reviewer, not from the data


@dataclass(frozen=True)
class Release:
    graph: Graph
    lineage: Lineage
    seen: Facts  # those of the graph's facts that an ancestor trained on


def next_release(data: Graph, parent: Graph, parent_trained: Facts, parent_lineage: Lineage) -> Release:
    earlier = parent.verdicts
    earlier = replace(earlier, accepted=earlier.accepted | (parent_lineage.accepted - earlier.false))
    graph = with_earlier_verdicts(data, earlier)
    accepted = graph.verdicts.accepted
    graph = _with_training_facts(graph, accepted)

    false = graph.verdicts.false
    withdrawn = (graph.verdicts.withdrawn | _lacking(graph, parent, parent.facts)) - accepted - false
    graph = replace(
        graph,
        entities=_with_earlier_descriptions(graph.entities, parent.entities),
        relations=_with_earlier_descriptions(graph.relations, parent.relations),
        verdicts=Verdicts(false=false, withdrawn=withdrawn),
    )
    trained = _unstated(graph, parent_lineage.trained) | _lacking(graph, parent, parent_trained)
    seen = np.concatenate([_renumbered(parent_trained, parent, graph), graph.ids(parent_lineage.trained)])
    return Release(graph, Lineage(trained, accepted), seen[are_stated(graph, seen)])


def with_earlier_verdicts(graph: Graph, earlier: Verdicts) -> Graph:
    """Where they disagree, the graph's own facts and verdicts win."""
    own = graph.verdicts
    verdicts = Verdicts(
        false=own.false | _unstated(graph, earlier.false - own.accepted),
        accepted=own.accepted | _unstated(graph, earlier.accepted - own.false),
        withdrawn=own.withdrawn | _unstated(graph, earlier.withdrawn),
    )
    return replace(graph, verdicts=verdicts)


def _with_training_facts(graph: Graph, triples: frozenset[Triple]) -> Graph:
    if not triples:
        return graph
    heads, relations, tails = zip(*triples, strict=True)
    graph = replace(
        graph, entities=graph.entities.extended(heads + tails), relations=graph.relations.extended(relations)
    )
    keys = keys_in(graph, np.concatenate([graph.train, graph.ids(triples)]))
    return replace(graph, train=distinct_facts(keys, *graph.sizes))


def _with_earlier_descriptions(vocabulary: Vocabulary, earlier: Vocabulary) -> Vocabulary:
    labels, tables = set(vocabulary.labels), {}
    for table in ("names", "types", "texts"):
        kept = {label: value for label, value in getattr(earlier, table).items() if label in labels}
        tables[table] = {**kept, **getattr(vocabulary, table)}
    return Vocabulary(vocabulary.kind, vocabulary.labels, **tables)


def _renumbered(facts: Facts, old: Graph, new: Graph) -> Facts:
    """With -1 for the labels that the new graph lacks."""
    entities, relations = new.entities.ids(old.entities.labels), new.relations.ids(old.relations.labels)
    return np.column_stack([entities[facts[:, 0]], relations[facts[:, 1]], entities[facts[:, 2]]])


def _lacking(graph: Graph, parent: Graph, facts: Facts) -> frozenset[Triple]:
    """Those of the parent's `facts` that the graph does not state."""
    return frozenset(parent.label(facts[~are_stated(graph, _renumbered(facts, parent, graph))]))


def _unstated(graph: Graph, triples: frozenset[Triple]) -> frozenset[Triple]:
    return triples - stated(graph, triples)
