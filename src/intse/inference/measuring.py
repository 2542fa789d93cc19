"""The ranks that a run stores, from which all its metrics follow."""

from intse.graph.answers import AnswerIndex
from intse.graph.graph import Graph
from intse.inference.popularity import popularity_ranks
from intse.inference.ranking import rank
from intse.inference.scorer import Scorer
from intse.progress import Progress, counter
from intse.storage.parts import Arrays

HELD_OUT = ("valid", "test")


def measure(scorer: Scorer, graph: Graph, progress: Progress) -> Arrays:
    """Filtered ranks for each held-out split that has facts, with those of a ranking by popularity."""
    known = AnswerIndex(graph.facts, len(graph.entities), len(graph.relations))
    advance = counter(progress, "Evaluating", 2 * (len(graph.valid) + len(graph.test)))
    ranks = {}
    for split in HELD_OUT:
        if len(facts := graph.split(split)):
            ranks[split] = rank(scorer, facts, known, advance)
            ranks[f"{split}.popularity"] = popularity_ranks(graph, facts, known)
    return ranks
