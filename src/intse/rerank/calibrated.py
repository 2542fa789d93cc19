"""The probability of any fact. It depends on the fact alone, not on the question that brought it up."""

from dataclasses import dataclass, replace

import numpy as np

from intse.evaluation.fact_scores import two_way_scores
from intse.evaluation.scorer import Scorer
from intse.graph.graph import Arrays, Facts
from intse.hardware.workers import in_threads
from intse.rerank.anchoring import Anchors
from intse.rerank.calibration import Calibration
from intse.rerank.candidates import FACTS_AT_ONCE, Describer
from intse.rerank.curve import Curve, sigmoid
from intse.rerank.first_stage import STARTING_WEIGHTS
from intse.rerank.model import FOLDS, Reranker
from intse.rules.arrays import Floats, blocks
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
    bins: Floats | None = None  # of predicted against observed shares, for a reliability diagram
    anchors: Anchors | None = None  # kept until a refit

    def probabilities(self, facts: Facts, scores: Floats | None = None) -> Floats:
        """`scores` are the facts' `two_way_scores`, if the caller has them already."""
        return sigmoid(self.log_odds(facts, scores)[0])

    def log_odds(self, facts: Facts, scores: Floats | None = None, *, by_fold: bool = False) -> Floats:
        """(1, facts), by the perceptrons together. `by_fold` puts a row for each of them first."""
        finder = self.describer.statistics.finder
        both_ways = two_way_scores(self.describer.scorer, facts) if scores is None else scores
        log_odds = np.empty((1 + by_fold * FOLDS, len(facts)))

        def weigh(block: slice) -> None:
            logits = self.model.logits(
                self.describer.features(facts[block], both_ways[:, block]), facts[block, 1]
            )
            judged = np.vstack([logits, logits.mean(0)])[-len(log_odds) :]
            log_odds[:, block] = self.calibration.log_odds(finder, facts[block], judged)

        in_threads(weigh, blocks(len(facts), FACTS_AT_ONCE))
        return log_odds

    def using(self, scorer: Scorer, statistics: GraphStatistics) -> CalibratedReranker:
        """The same, for a model and statistics that have been extended."""
        return replace(self, describer=Describer(scorer, statistics, self.describer.names))

    def after_refit(self) -> CalibratedReranker:
        """For a network and counts that have changed since the anchors were drawn."""
        if self.anchors is None:
            return self
        candidates = self.describer(self.anchors.facts)
        logits = self.model.logits(candidates.features, candidates.facts[:, 1]).mean(0)
        return replace(self, calibration=self.anchors.held_level(self.calibration, logits), anchors=None)

    def arrays(self) -> Arrays:
        optional = {"new": self.new_entity_curve, "anchor": self.anchors}
        return {
            **{
                f"{kind}_{name}": x
                for kind, part in optional.items()
                if part
                for name, x in vars(part).items()
            },
            **({} if self.bins is None else {"bins": self.bins}),
            **self.model.arrays(),
            **self.calibration.arrays(),
            "feature_names": np.frombuffer("\n".join(self.describer.names).encode(), np.uint8),
            "first_stage": self.first_stage,
            "shortlist_width": np.array(self.shortlist_width),
            "improves_order": np.array(self.improves_order),
        }

    @classmethod
    def of(cls, arrays: Arrays, scorer: Scorer, statistics: GraphStatistics) -> CalibratedReranker:
        return cls(
            Describer(scorer, statistics, arrays["feature_names"].tobytes().decode().splitlines()),
            Reranker(arrays),
            Calibration.of(arrays),
            arrays.get("first_stage", STARTING_WEIGHTS),
            arrays["shortlist_width"].item(),
            arrays["improves_order"].item(),
            Curve(arrays["new_knots"], arrays["new_slopes"]) if "new_knots" in arrays else None,
            arrays.get("bins"),
            Anchors(arrays["anchor_facts"], arrays["anchor_log_odds"]) if "anchor_facts" in arrays else None,
        )
