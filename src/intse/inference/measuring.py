"""The ranks that a run stores, from which all its metrics follow."""

import numpy as np

from intse.graph.answers import AnswerIndex
from intse.graph.graph import Graph
from intse.inference.popularity import popularity_ranks
from intse.inference.ranking import rank
from intse.inference.scorer import Scorer
from intse.models import Model
from intse.progress import Progress, counter
from intse.storage.parts import Arrays

HELD_OUT = ("valid", "test")
_MOST_VALUES = 3 * 10**10  # worked through to rank one split: about a minute on two cores
_LEAST_FACTS = 100


def affordable_facts(model: Model) -> int:
    """How many facts this model can rank, in both directions, without a long wait."""
    return max(_LEAST_FACTS, _MOST_VALUES // (2 * model.working_values(model.entity_count)))


def measure(scorer: Scorer, graph: Graph, progress: Progress) -> Arrays:
    """Filtered ranks for each held-out split that has facts, with those of a ranking by popularity.

    Where only a sample can be afforded, its rows in the split come with them.
    """
    known = AnswerIndex(graph.facts, len(graph.entities), len(graph.relations))
    most = affordable_facts(scorer.model)
    advance = counter(progress, "Evaluating", 2 * (min(most, len(graph.valid)) + min(most, len(graph.test))))
    ranks: Arrays = {}
    for split in HELD_OUT:
        facts = graph.split(split)
        if len(facts) > most:
            ranks[f"{split}.rows"] = np.random.default_rng(0).choice(len(facts), most, replace=False)
            facts = facts[ranks[f"{split}.rows"]]
        if len(facts):
            ranks[split] = rank(scorer, facts, known, advance)
            ranks[f"{split}.popularity"] = popularity_ranks(graph, facts, known)
    return ranks
