"""A rising line with a few bends, from the re-ranker's logit to the log-odds of being a hidden fact."""

from dataclasses import dataclass

import numpy as np

from intse.rules.arrays import Flags, Floats

_KNOTS = (0.1, 0.2, 0.35, 0.5, 0.7, 0.9)  # quantiles of the hidden facts' logits
_LEAST_SLOPE = 0.1
_STIFFNESS = 4.0  # holds the slopes near their prior where there are few hidden facts to say otherwise
_FACTS_TO_TRUST = 20  # with so many, the prior slope is halfway from 0 (logits mean nothing) to 1
_MOST_NEWTON_STEPS = 50
_FAR = 1e6


@dataclass(frozen=True)
class Curve:
    knots: Floats
    slopes: Floats  # of each stretch between the knots, and last the height at the first knot

    def __call__(self, logits: Floats) -> Floats:
        # Between the knots and one far point on either side, the curve is straight.
        points = np.concatenate([[-_FAR], self.knots, [_FAR]])
        return np.interp(logits, points, _stretches(self.knots, points) @ self.slopes)


def sigmoid(values: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -values))


def fit_curve(logits: Floats, hidden: Flags) -> Curve:
    """Logistic regression by Newton's method, with a Gaussian prior on the slopes."""
    count = hidden.sum()
    knots = np.quantile(logits[hidden], _KNOTS) if count else np.zeros(len(_KNOTS))
    inputs = _stretches(knots, logits)
    prior_slope = max(_LEAST_SLOPE, count / (count + _FACTS_TO_TRUST))
    prior = np.append(np.full(len(knots) + 1, prior_slope), np.log((count + 1) / (len(logits) - count + 1)))
    stiffness = np.append(np.full(len(knots) + 1, _STIFFNESS), 0.01)

    def loss(slopes: Floats) -> float:
        values = inputs @ slopes
        cross_entropy = np.logaddexp(0, values).sum() - values[hidden].sum()
        return float(cross_entropy + stiffness @ (slopes - prior) ** 2 / 2)

    slopes, lowest = prior, loss(prior)
    for _ in range(_MOST_NEWTON_STEPS):
        chances = sigmoid(inputs @ slopes)
        gradient = (chances - hidden) @ inputs + stiffness * (slopes - prior)
        hessian = (inputs.T * (chances * (1 - chances))) @ inputs + np.diag(stiffness)
        # A slope that is at its least, and would fall further, is held there.
        free = np.append((slopes[:-1] > _LEAST_SLOPE) | (gradient[:-1] < 0), True)
        step = np.zeros(len(slopes))
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        for length in 0.5 ** np.arange(12):
            tried = slopes - length * step
            tried[:-1] = np.maximum(tried[:-1], _LEAST_SLOPE)
            if (reached := loss(tried)) < lowest - 1e-4:
                slopes, lowest = tried, reached
                break
        else:
            break
    return Curve(knots, slopes)


def _stretches(knots: Floats, logits: Floats) -> Floats:
    """How far along each stretch between knots a logit lies, and a constant."""
    lengths = np.clip(logits[:, None], np.append(-np.inf, knots), np.append(knots, np.inf))
    return np.column_stack([lengths - np.append(knots[0], knots), np.ones(len(logits))])
