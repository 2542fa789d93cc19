"""Answers as if some more facts were known: those given to a run, and those that a reviewer accepted."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from intse.answers.prediction import Predictor
from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex, ExtendedIndex
from intse.graph.graph import Facts, Graph, Ids
from intse.hardware import ordinary_torch
from intse.models.folding import FoldIn, with_room
from intse.models.side_map import SideMap
from intse.models.texts import SIDE_INPUTS
from intse.rules.statistics import ExtendedStatistics, GraphStatistics
from intse.side.new_entities import side_rows
from intse.storage.saved import SavedRun


class Extender:
    """Holds what a run learnt from its own facts, which every extension shares and none changes."""

    def __init__(self, saved: SavedRun, scorer: Scorer, graph: Graph, statistics: GraphStatistics) -> None:
        self._saved, self._scorer, self._statistics = saved, scorer, statistics
        self._reranker = None
        if saved.reranker:
            from intse.rerank.calibrated import CalibratedReranker

            self._reranker = CalibratedReranker.of(saved.reranker, scorer, statistics)
        is_all_trained = graph.fact_count == len(statistics.facts)
        self._stated = statistics.known if is_all_trained else AnswerIndex(graph.facts, *graph.sizes)

    @ordinary_torch()
    def predictor(self, graph: Graph, encoder: str | None = None) -> Predictor:
        """For the run's graph with any verdicts, and any new entities after its own."""
        scorer, statistics, reranker, known = self._scorer, self._statistics, self._reranker, self._stated
        verdicts, count = graph.verdicts, len(graph.entities)
        accepted, refused = graph.ids(verdicts.accepted), graph.ids(verdicts.false | verdicts.withdrawn)
        if len(accepted) or count > statistics.entity_count:
            known = ExtendedIndex(known, accepted, count)
            scorer, statistics = self._extended(graph, accepted, encoder)
            reranker = reranker.using(scorer, statistics) if reranker else None
        settled = ExtendedIndex(known, refused, count) if len(refused) else known
        return Predictor(scorer, graph, statistics, reranker, known, settled)

    def _extended(self, graph: Graph, facts: Facts, encoder: str | None) -> tuple[Scorer, GraphStatistics]:
        entities, first = graph.entities, self._statistics.entity_count
        side = side_rows(
            self._saved, replace(entities, labels=entities.labels[first:]), graph.vectors, encoder
        )
        statistics = ExtendedStatistics(
            self._statistics, facts, entities, first + np.flatnonzero(side.is_described)
        )
        new = np.flatnonzero(statistics.constraints.new_entities)
        if not len(new) and len(entities) == first:
            return self._scorer, statistics
        # Some are the run's own, which were in no training fact.
        own, added = new[new < first], new[new >= first] - first
        of_own = self._side_parts(own) if self._side_map else torch.zeros(len(own), side.vectors.shape[1])
        vectors = torch.cat([of_own, side.vectors[torch.from_numpy(added)]])
        model = with_room(self._scorer.model, len(entities), side.texts)
        self._fold_in.write_rows(model, new, facts, vectors)
        return Scorer.of_trained(model), statistics

    @cached_property
    def _fold_in(self) -> FoldIn:
        return FoldIn(
            self._scorer.model, self._statistics.known, self._side_parts if self._side_map else None
        )

    @cached_property
    def _side_map(self) -> SideMap | None:
        return SideMap.saved_in(self._saved.weights)

    def _side_parts(self, entities: Ids) -> Tensor:
        assert self._side_map
        return self._side_map.map_all(torch.from_numpy(self._saved.weights[SIDE_INPUTS][entities]))
