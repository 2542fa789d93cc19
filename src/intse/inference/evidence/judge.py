"""The probability of any fact."""

from typing import Protocol

from intse.graph.graph import Facts
from intse.inference.evidence.arrays import Floats
from intse.inference.evidence.knowledge import Knowledge


class Judge(Protocol):
    knowledge: Knowledge

    def probabilities(self, facts: Facts, scores: Floats | None = None) -> Floats: ...
