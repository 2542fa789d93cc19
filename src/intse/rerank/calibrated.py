"""The probability of any fact. It depends on the fact alone, not on the question that brought it up."""

from dataclasses import dataclass, replace

import numpy as np

from intse.evaluation.scorer import Scorer
from intse.graph.graph import Arrays, Facts
from intse.rerank.calibration import Calibration
from intse.rerank.candidates import Describer
from intse.rerank.curve import Curve, sigmoid
from intse.rerank.first_stage import STARTING_WEIGHTS
from intse.rerank.model import Reranker
from intse.rules.arrays import Floats
from intse.rules.statistics import GraphStatistics


@dataclass(frozen=True)
class CalibratedReranker:
    describer: Describer
    model: Reranker
    calibration: Calibration
    first_stage: Floats  # its weights
    shortlist_width: int
    improves_order: bool  # whether it ranks the validation facts at least as well as the network
    new_entity_curve: Curve | None = None  # from a new entity's lead to its log-odds

    def probabilities(self, facts: Facts, scores: Floats | None = None) -> Floats:
        """`scores` are the facts' `two_way_scores`, if the caller has them already."""
        logits = self.model.logits(self.describer(facts, scores))
        return sigmoid(self.log_odds(facts, logits.mean(0)))

    def using(self, scorer: Scorer, statistics: GraphStatistics) -> "CalibratedReranker":
        """The same, for a model and statistics that have been extended."""
        return replace(self, describer=Describer(scorer, statistics, self.describer.names))

    def log_odds(self, facts: Facts, logits: Floats) -> Floats:
        return self.calibration.log_odds(self.describer.statistics.finder, facts, logits)

    def arrays(self) -> Arrays:
        of_new = vars(self.new_entity_curve) if self.new_entity_curve else {}
        return {
            **{f"new_{name}": array for name, array in of_new.items()},
            **self.model.arrays(),
            **self.calibration.arrays(),
            "feature_names": np.frombuffer("\n".join(self.describer.names).encode(), np.uint8),
            "first_stage": self.first_stage,
            "shortlist_width": np.array(self.shortlist_width),
            "improves_order": np.array(self.improves_order),
        }

    @classmethod
    def of(cls, arrays: Arrays, scorer: Scorer, statistics: GraphStatistics) -> "CalibratedReranker":
        return cls(
            Describer(scorer, statistics, arrays["feature_names"].tobytes().decode().splitlines()),
            Reranker(arrays),
            Calibration.of(arrays),
            arrays.get("first_stage", STARTING_WEIGHTS),
            arrays["shortlist_width"].item(),
            arrays["improves_order"].item(),
            Curve(arrays["new_knots"], arrays["new_slopes"]) if "new_knots" in arrays else None,
        )
