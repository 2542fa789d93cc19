"""The few statistics of a graph that the recipes follow, and the arithmetic of following them."""

import math
from dataclasses import dataclass

_DENSE_FACTS, _SPARSE_FACTS = 8, 2.2  # for each entity
_SMALL_ENTITIES, LARGE_ENTITIES = 2_500, 10_000
_LEAST_STEPS, _MOST_STEPS = 400, 40_000


@dataclass(frozen=True)
class GraphSize:
    entities: int
    relations: int
    facts: int  # to train on
    queries: int  # that those facts answer, from either end

    @property
    def largeness(self) -> float:
        return _way_between(self.entities, _SMALL_ENTITIES, LARGE_ENTITIES)

    @property
    def sparseness(self) -> float:
        return _way_between(self.facts / self.entities, _DENSE_FACTS, _SPARSE_FACTS)

    @property
    def answers_per_query(self) -> float:
        return 2 * self.facts / self.queries

    @property
    def is_dense(self) -> bool:
        return self.facts >= 6.3 * self.entities  # midway, by ratio, between FB15k-237 and WN18RR

    def blend(self, small: float, dense: float, sparse: float) -> float:
        large = dense + self.sparseness * (sparse - dense)
        return small + self.largeness * (large - small)

    def steps(self, passes: float, batch_size: int) -> int:
        """To draw this many examples for each fact and direction."""
        return int(passes * 2 * self.facts / batch_size)

    def usual_steps(self, passes: float, batch_size: int) -> int:
        """The same, within the bounds of a run with no limit."""
        return int(within(self.steps(passes, batch_size), _LEAST_STEPS, _MOST_STEPS))


def within(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)


def _way_between(value: float, start: float, end: float) -> float:
    """From 0 at `start` to 1 at `end`, by ratio."""
    return within(math.log(value / start) / math.log(end / start), 0, 1)


def filling_a_square(dimension: float) -> int:
    """The nearest dimension at which two embeddings fill a square grid with an even side."""
    return 2 * round(math.sqrt(dimension / 2)) ** 2
