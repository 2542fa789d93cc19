"""From the re-ranker's output to a recovery rate."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Bin:
    predicted: float  # the mean probability of the candidates in it
    observed: float  # the share of them that were hidden facts
    count: int
