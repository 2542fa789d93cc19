"""The ranks that a run stores, from which all its metrics follow."""

from collections.abc import Callable
from functools import partial

import numpy as np

from intse.evaluation import ranking
from intse.evaluation.baselines import overlap_ranks, popularity_ranks
from intse.evaluation.metrics import Ranks, ranked_facts
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex
from intse.graph.graph import Arrays, Graph
from intse.hardware import relative_speed
from intse.models import Model
from intse.progress import Progress, counter
from intse.rules.statistics import GraphStatistics

HELD_OUT = ("valid", "test")
_LEAST_VALUES = 5 * 10**9  # that ranking a split may always work through: some ten seconds on two cores
_LEAST_FACTS = 100
_VALIDATION_DISCOUNT = 4  # of its sample, where the figures that are reported come from test facts


def affordable_facts(model: Model, trained_values: int = 0) -> int:
    """How many facts of each split can be ranked, in both directions, for the work that training took."""
    values = max(int(_LEAST_VALUES * relative_speed(model.entities.device)), trained_values)
    return max(_LEAST_FACTS, values // (2 * model.working_values(model.entity_count)))


def measure(
    rank: Callable[..., Ranks], graph: Graph, statistics: GraphStatistics, most: int, progress: Progress
) -> Arrays:
    """Filtered ranks for each held-out split that has facts, with those of the baselines.

    `statistics` are of the training facts. A split of more than `most` facts is sampled, and the sample's
    rows come with its ranks.
    """
    ranks: Arrays = {}
    for split in HELD_OUT:
        if (count := len(graph.split(split))) > most:
            size = _sample_size(graph, split, most)
            ranks[f"{split}.rows"] = np.random.default_rng(0).choice(count, size, replace=False)
    by_split = {split: ranked_facts(graph, ranks, split) for split in HELD_OUT}
    known = AnswerIndex(graph.facts, *graph.sizes).for_ranking(np.vstack([*by_split.values()]))
    types = statistics.constraints.types
    advance = counter(progress, "Evaluating", 2 * sum(map(len, by_split.values())))
    for split, facts in by_split.items():
        if len(facts):
            ranks[split] = rank(facts, known, advance=advance, types=types)
            ranks[f"{split}.popularity"] = popularity_ranks(statistics, facts, known)
            ranks[f"{split}.overlap"] = overlap_ranks(statistics, facts, known)
    return ranks


def _sample_size(graph: Graph, split: str, most: int) -> int:
    if split == "test" or not len(graph.test) or most <= _LEAST_FACTS:
        return most
    return max(most // _VALIDATION_DISCOUNT, _LEAST_FACTS)


def measure_briefly(scorer: Scorer, graph: Graph, progress: Progress) -> Arrays:
    statistics = GraphStatistics.of(graph, graph.train, {})
    return measure(partial(ranking.rank, scorer), graph, statistics, affordable_facts(scorer.model), progress)
