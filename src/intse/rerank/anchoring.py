"""Keeping probabilities at their level while the model trains on.

More training sharpens scores and more facts raise counts, which would inflate every probability. But the
probabilities of a search's candidates add up to the missing facts among them, which are as many as before.
"""

import numpy as np

from intse.graph.graph import Arrays
from intse.rerank.calibrated import CalibratedReranker
from intse.rerank.curve import Curve
from intse.rerank.sample import CalibrationSample
from intse.rules.arrays import Floats

_ANCHORS = 4000


def draw_anchors(sample: CalibrationSample, logits: Floats, curve: Curve) -> Arrays:
    """Candidates drawn in proportion to their odds, so that their mean change is that of the total."""
    rows = np.flatnonzero(sample.sampled & sample.negatives)
    if not len(rows):
        return {}
    log_odds = curve(logits[rows])
    odds = np.exp(log_odds - log_odds.max())
    drawn = np.random.default_rng(0).choice(len(rows), _ANCHORS, p=odds / odds.sum())
    return {"anchor_facts": sample.candidates.facts[rows[drawn]], "anchor_log_odds": log_odds[drawn]}


def anchored(arrays: Arrays, reranker: CalibratedReranker) -> Arrays:
    """The arrays of a `reranker` whose network and counts have changed, without the anchors."""
    if "anchor_facts" not in arrays:
        return arrays
    anchors = reranker.describer(arrays["anchor_facts"])
    logits = reranker.model.logits(anchors.features, anchors.facts[:, 1]).mean(0)
    growth = np.exp(reranker.calibration.curve(logits) - arrays["anchor_log_odds"]).mean()
    # Where the total fell, the refit has filled the gaps that held it, and what is left is no likelier.
    growth = max(growth, 1)
    offsets = arrays["offsets"] - reranker.calibration.validated * np.log(growth)
    return {**without_anchors(arrays), "offsets": offsets}


def without_anchors(arrays: Arrays) -> Arrays:
    return {name: array for name, array in arrays.items() if not name.startswith("anchor_")}
