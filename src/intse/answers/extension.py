"""Answers as if some more facts were known: those given to a run, and those that a reviewer accepted."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from intse.answers.prediction import Predictor
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex, ExtendedIndex
from intse.graph.graph import Graph
from intse.models.folding import FoldIn, with_room
from intse.rerank.calibrated import CalibratedReranker
from intse.rerank.candidates import Describer
from intse.rules.statistics import ExtendedStatistics, GraphStatistics


class Extender:
    """Holds what a run learnt from its own facts, which every extension shares and none changes."""

    def __init__(
        self, scorer: Scorer, graph: Graph, statistics: GraphStatistics, reranker: CalibratedReranker | None
    ) -> None:
        self._scorer, self._statistics, self._reranker = scorer, statistics, reranker
        is_all_trained = graph.fact_count == len(statistics.facts)
        self._stated = statistics.known if is_all_trained else AnswerIndex(graph.facts, *graph.sizes)

    @cached_property
    def _fold_in(self) -> FoldIn:
        return FoldIn(self._scorer.model, self._statistics.facts)

    def predictor(self, graph: Graph) -> Predictor:
        """For the run's graph with any verdicts, and any new entities after its own."""
        scorer, statistics, reranker = self._scorer, self._statistics, self._reranker
        verdicts, count = graph.verdicts, len(graph.entities)
        accepted, refused = graph.ids(verdicts.accepted), graph.ids(verdicts.false | verdicts.withdrawn)
        known = settled = self._stated
        if len(accepted) or count > statistics.entity_count:
            known = settled = ExtendedIndex(known, accepted, count)
            statistics = ExtendedStatistics(statistics, accepted, graph.entities)
            new = np.flatnonzero(statistics.constraints.new_entities)
            if len(new) or count > scorer.model.entity_count:
                scorer = Scorer(with_room(scorer.model, count))
                self._fold_in.write_rows(scorer.model, new, accepted)
            if reranker:
                reranker = replace(
                    reranker, describer=Describer(scorer, statistics, reranker.describer.names)
                )
        if len(refused):
            settled = ExtendedIndex(known, refused, count)
        return Predictor(scorer, graph, statistics, reranker, known, settled)
