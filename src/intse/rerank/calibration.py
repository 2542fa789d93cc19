"""From the re-ranker's logit to the odds that a candidate is a hidden fact."""

from dataclasses import dataclass

import numpy as np

from intse.graph.graph import Arrays
from intse.rules.arrays import Flags, Floats

TOP = 1000  # candidates that calibration is judged on; among the rest, any model looks calibrated
_BINS = 10
_KNOTS = (0.5, 0.8, 0.95)  # quantiles of the hidden facts' logits
_LEAST_SLOPE = 0.1
_STIFFNESS = 4.0  # holds the slopes near 1 where there are few hidden facts to say otherwise


@dataclass(frozen=True)
class Bin:
    predicted: float  # the mean probability of the candidates in it
    observed: float  # the share of them that were hidden facts
    count: int


def log_odds(curve: Arrays, logits: Floats) -> Floats:
    """A rising line with a few bends and a soft ceiling, so it never changes the order of candidates."""
    line = _segments(curve["knots"], logits) @ curve["slopes"]
    return -np.logaddexp(-line, -np.log(curve["most_odds"]))


def sigmoid(values: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -values))


def fit_curve(logits: Floats, hidden: Flags, scale: float) -> Arrays:
    """Logistic regression by Newton's method. `scale` multiplies the odds."""
    knots = np.quantile(logits[hidden], _KNOTS) if hidden.any() else np.zeros(len(_KNOTS))
    inputs = _segments(knots, logits)
    prior = np.append(np.ones(len(knots) + 1), knots[0])
    stiffness = np.append(np.full(len(knots) + 1, _STIFFNESS), 0.1)

    def loss(slopes: Floats) -> float:
        values = inputs @ slopes
        return float(
            np.logaddexp(0, values).sum() - values[hidden].sum() + stiffness @ (slopes - prior) ** 2 / 2
        )

    slopes, lowest = prior, loss(prior)
    for _ in range(50):
        chances = sigmoid(inputs @ slopes)
        gradient = (chances - hidden) @ inputs + stiffness * (slopes - prior)
        step = np.linalg.solve((inputs.T * (chances * (1 - chances))) @ inputs + np.diag(stiffness), gradient)
        for length in 0.5 ** np.arange(8):
            tried = slopes - length * step
            tried[:-1] = np.maximum(tried[:-1], _LEAST_SLOPE)
            if (reached := loss(tried)) < lowest - 1e-4:
                slopes, lowest = tried, reached
                break
        else:
            break
    slopes = np.append(slopes[:-1], slopes[-1] + np.log(scale))
    # By the rule of succession, n recoveries justify odds of at most n + 1.
    return {"knots": knots, "slopes": slopes, "most_odds": np.array([hidden.sum() + 1.0])}


def _segments(knots: Floats, logits: Floats) -> Floats:
    """How far along each stretch between knots a logit lies, and a constant."""
    lengths = np.clip(logits[:, None], np.append(-np.inf, knots), np.append(knots, np.inf))
    return np.column_stack([lengths - np.append(knots[0], knots), np.ones(len(logits))])


def reliability(probabilities: Floats, hidden: Flags) -> Floats:
    """(bins, 3): the fields of each `Bin` that has any of the top candidates. Bins are equally wide."""
    top = np.argsort(-probabilities, kind="stable")[:TOP]
    bins = np.minimum(probabilities[top] * _BINS, _BINS - 1).astype(np.int64)
    totals = np.stack([np.bincount(bins, values) for values in (probabilities[top], hidden[top], None)], 1)
    totals = totals[totals[:, 2] > 0].astype(np.float64)
    return np.column_stack([totals[:, :2] / totals[:, 2:], totals[:, 2]])
