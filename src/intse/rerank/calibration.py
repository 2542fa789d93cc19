"""From the re-ranker's logit to a probability.

A probability is the chance that a candidate is one of the graph's missing facts, if the graph lacks a stated
share of its facts. Among candidates of one logit, the curve says how many validation facts there are for
each unknown candidate. Missing facts look like validation facts, so that ratio, times the number of missing
facts for each validation fact, is the share of those candidates that are missing facts.
"""

from dataclasses import dataclass, replace

import numpy as np

from intse.graph.graph import Arrays, Facts
from intse.rerank.curve import Curve, fit_curve
from intse.rerank.sample import CalibrationSample
from intse.rules.arrays import Flags, Floats, highest, totals
from intse.rules.mirrors import MirrorRules, count_mirrors
from intse.rules.paths import PathFinder

_NUMBERS = ("ceiling", "sharpness", "missing_share", "validation_facts")
_SHARPNESS = 8
_WITHOUT_CANDIDATES = -15.0  # the offset of a relation for which the search found nothing
_MOST_UNVALIDATED = 0.1  # for the best sampled candidate of a relation with no validation facts


@dataclass(frozen=True)
class Calibration:
    curve: Curve
    validated: Flags  # for each relation: whether the curve applies, or the logit is taken as it is
    offsets: Floats  # for each relation: from the curve to the log of the share that are missing facts
    ceiling: float  # the highest probability that the validation facts justify
    sharpness: float  # of the bend under the ceiling: a share above 1 says that the graph lacks fewer facts
    mirrors: MirrorRules
    missing_share: float  # as it was stated
    validation_facts: int  # that it was fitted to

    def log_odds(self, finder: PathFinder, facts: Facts, logits: Floats) -> Floats:
        """`logits` has the facts as its last axis."""
        relations = facts[:, 1]
        log_shares = np.where(self.validated[relations], self.curve(logits), logits) + self.offsets[relations]
        bent = self.sharpness * log_shares
        log_chances = (
            np.log(self.ceiling) + (np.minimum(bent, 0) - np.log(1 + np.exp(-abs(bent)))) / self.sharpness
        )
        log_odds = log_chances - np.log(1 - np.exp(log_chances))
        mirrored, mirror_odds = self.mirrors.odds_of(finder, facts)
        log_odds[..., mirrored] = np.logaddexp(log_odds[..., mirrored], np.log(mirror_odds))
        return log_odds

    def restated(self, missing_share: float) -> Calibration:
        factor = missing_share / (1 - missing_share) / (self.missing_share / (1 - self.missing_share))
        mirrors = replace(self.mirrors, odds=self.mirrors.odds * factor)
        return replace(
            self, offsets=self.offsets + np.log(factor), mirrors=mirrors, missing_share=missing_share
        )

    def arrays(self) -> Arrays:
        return {
            **vars(self.curve),
            **{name: np.asarray(getattr(self, name)) for name in ("offsets", *_NUMBERS)},
            "mirror_keys": self.mirrors.keys,
            "mirror_odds": self.mirrors.odds,
        }

    @classmethod
    def of(cls, arrays: Arrays) -> Calibration:
        curve = Curve(arrays["knots"], arrays["slopes"])
        mirrors = MirrorRules(arrays["mirror_keys"], arrays["mirror_odds"])
        numbers = {name: arrays[name].item() for name in _NUMBERS}
        return cls(curve, arrays["trust"] > 0, arrays["offsets"], mirrors=mirrors, **numbers)


def calibrate(
    sample: CalibrationSample,
    logits: Floats,
    train: Facts,
    valid: Facts,
    sizes: tuple[int, int],
    missing_share: float,
) -> Calibration:
    """`logits` are the sample's, each from a model that never saw it."""
    fitted_to = sample.hidden | sample.negatives
    curve = fit_curve(logits[fitted_to], sample.hidden[fitted_to])

    missing_per_known = missing_share / (1 - missing_share)
    missing = missing_per_known * np.bincount(np.append(train[:, 1], valid[:, 1]), minlength=sizes[1])
    missing_per_valid = missing[sample.validated].sum() / len(valid)
    # The sample has more of the hidden facts than of the other candidates, which inflates the curve.
    offset = np.log(missing_per_valid * sample.negative_chance / sample.hidden_chance)
    found = min(1.0, (sample.hidden.sum() + 1) / (sample.hidden_chance * len(valid) + 1))
    offsets = np.where(sample.validated, offset, _unvalidated_offsets(sample, logits, found * missing))

    # Mirror images are counted apart, so the curve is left with the rest of a relation's missing facts.
    mirrors, mirrored = count_mirrors(train, valid, sizes, missing_per_known, missing_per_valid)
    offsets += np.log(np.maximum(1 - mirrored / np.maximum(missing, 1e-9), missing_share))
    ceiling = (len(valid) + 1) / (len(valid) + 2)  # the rule of succession
    return Calibration(
        curve, sample.validated, offsets, ceiling, _SHARPNESS, mirrors, missing_share, len(valid)
    )


def _unvalidated_offsets(sample: CalibrationSample, logits: Floats, due: Floats) -> Floats:
    """With no validation facts to go by, a relation's probabilities are made to add up to what is due."""
    counted = sample.sampled & sample.others
    relations, shares = sample.candidates.facts[counted, 1], np.exp(logits[counted].astype(np.float64))
    sums, best = totals(relations, shares, len(due)) / sample.chances, highest(relations, shares, len(due))
    seen = (sums > 0) & (due > 0)
    offsets = np.full(len(due), _WITHOUT_CANDIDATES)
    # The relation may well be complete, so no candidate is made to look likely.
    offsets[seen] = np.log(np.minimum(due[seen] / sums[seen], _MOST_UNVALIDATED / best[seen]))
    return offsets
