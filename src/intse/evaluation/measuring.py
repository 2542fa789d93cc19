"""The ranks that a run stores, from which all its metrics follow."""

from collections.abc import Callable

import numpy as np

from intse.evaluation.metrics import Ranks
from intse.evaluation.popularity import popularity_ranks
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Arrays, Facts, Graph
from intse.models import Model
from intse.progress import Progress, counter

HELD_OUT = ("valid", "test")
_LEAST_VALUES = 5 * 10**9  # that ranking a split may always work through: some ten seconds on two cores
_LEAST_FACTS = 100


def affordable_facts(model: Model, trained_values: int = 0) -> int:
    """How many facts of each split can be ranked, in both directions, for the work that training took."""
    values = max(_LEAST_VALUES, trained_values)
    return max(_LEAST_FACTS, values // (2 * model.working_values(model.entity_count)))


def measure(rank: Callable[..., Ranks], graph: Graph, most: int, progress: Progress) -> Arrays:
    """Filtered ranks for each held-out split that has facts, with those of a ranking by popularity.

    A split of more than `most` facts is sampled, and the sample's rows come with its ranks.
    """
    known = AnswerIndex(graph.facts, *graph.sizes)
    advance = counter(progress, "Evaluating", 2 * (min(most, len(graph.valid)) + min(most, len(graph.test))))
    ranks: Arrays = {}
    for split in HELD_OUT:
        if (count := len(graph.split(split))) > most:
            ranks[f"{split}.rows"] = np.random.default_rng(0).choice(count, most, replace=False)
        if len(facts := ranked_facts(graph, ranks, split)):
            ranks[split] = rank(facts, known.for_ranking(facts), advance=advance)
            ranks[f"{split}.popularity"] = popularity_ranks(graph, facts, known)
    return ranks


def ranked_facts(graph: Graph, ranks: Arrays, split: str) -> Facts:
    return graph.split(split)[ranks.get(f"{split}.rows", slice(None))]
