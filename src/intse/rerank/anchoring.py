"""Keeping probabilities at their level while the model trains on.

More training sharpens scores and more facts raise counts, which would inflate every probability. But the
probabilities of a search's candidates add up to the missing facts among them, which are as many as before.
"""

from dataclasses import dataclass, replace

import numpy as np

from intse.graph.graph import Facts
from intse.rerank.calibration import Calibration
from intse.rerank.curve import Curve
from intse.rerank.sample import CalibrationSample
from intse.rules.arrays import Floats

_ANCHORS = 4000


@dataclass(frozen=True)
class Anchors:
    """Candidates drawn in proportion to their odds, so that their mean change is that of the total."""

    facts: Facts
    log_odds: Floats

    @classmethod
    def drawn_from(cls, sample: CalibrationSample, logits: Floats, curve: Curve) -> Anchors | None:
        rows = np.flatnonzero(sample.sampled & sample.negatives)
        if not len(rows):
            return None
        log_odds = curve(logits[rows])
        odds = np.exp(log_odds - log_odds.max())
        drawn = np.random.default_rng(0).choice(len(rows), _ANCHORS, p=odds / odds.sum())
        return cls(sample.candidates.facts[rows[drawn]], log_odds[drawn])

    def held_level(self, calibration: Calibration, logits: Floats) -> Calibration:
        """Given the logits that the anchors have now."""
        growth = np.exp(calibration.curve(logits) - self.log_odds).mean()
        # Where the total fell, the refit has filled the gaps that held it, and what is left is no likelier.
        return replace(
            calibration, offsets=calibration.offsets - calibration.validated * np.log(max(growth, 1))
        )
