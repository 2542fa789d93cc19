"""How well predicted rates match observed ones."""

from dataclasses import dataclass

import numpy as np

from intse.rules.arrays import Flags, Floats

TOP = 1000  # candidates that calibration is judged on; among the rest, any model looks calibrated
_BINS = 10


@dataclass(frozen=True)
class Bin:
    predicted: float  # the mean probability of the candidates in it
    observed: float  # the share of them that were hidden facts
    count: int


def reliability(probabilities: Floats, hidden: Flags) -> Floats:
    """(bins, 3): the fields of each `Bin` that has any of the top candidates. Bins are equally wide."""
    top = np.argsort(-probabilities, kind="stable")[:TOP]
    bins = np.minimum(probabilities[top] * _BINS, _BINS - 1).astype(np.int64)
    totals = np.stack([np.bincount(bins, values) for values in (probabilities[top], hidden[top], None)], 1)
    totals = totals[totals[:, 2] > 0].astype(np.float64)
    return np.column_stack([totals[:, :2] / totals[:, 2:], totals[:, 2]])
