"""Retrieval: the answers to a query that are worth the re-ranker's time."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from intse.evaluation.scorer import Scorer
from intse.graph.answers import AnswerIndex, sorted_distinct
from intse.graph.graph import Ids
from intse.rerank.first_stage import add_evidence
from intse.rules.arrays import Floats, runs
from intse.rules.statistics import GraphStatistics

_BLOCK = 64  # columns


@dataclass(frozen=True)
class Retriever:
    """Lists each query's best answers: by the first stage with these `weights`, or else by the network.

    Answers in `excluded` use up no place, but are listed if they would have won one. So a held-out fact is
    listed as it would be if it alone were missing.
    """

    scorer: Scorer
    statistics: GraphStatistics
    excluded: AnswerIndex
    weights: Floats | None = None

    def shortlists(
        self, entities: Ids, relations: Ids, widths: Ids | int, among: Ids | None = None
    ) -> tuple[Ids, Ids]:
        """Sorted (row, answer) pairs. `among` limits the answers."""
        count, keys = self.statistics.entity_count, [np.empty(0, np.int64)]
        places = np.minimum(np.broadcast_to(widths, len(entities)), count)
        order = np.argsort(relations, kind="stable")
        for chunk, merits in self.scorer.chunks(entities[order], relations[order]):
            asked = order[chunk]
            queries = entities[asked], relations[asked]
            if self.weights is not None:
                add_evidence(
                    merits, self.statistics, self.weights, *queries, self.scorer.model.entities.texts
                )
            self._rule_out(merits, *queries, among)
            rows, answers = self._best(merits, places[asked], *self.excluded.answers_to(*queries))
            keys.append(asked[rows] * count + answers)
        return np.divmod(sorted_distinct(np.concatenate(keys)), count)

    def _rule_out(self, merits: Tensor, entities: Ids, relations: Ids, among: Ids | None) -> None:
        """Gives minus infinity to what is never offered. Equal relations are side by side."""
        constraints, tensor = self.statistics.constraints, self.scorer.tensor
        allowed = np.full(merits.shape[1], among is None)
        if among is not None:
            allowed[among] = True
        for start, count in zip(*runs(relations), strict=True):
            possible = allowed & constraints.possible_answers(relations[start])
            if not possible.all():
                merits[start : start + count] += tensor(np.where(possible, 0, np.float32(-np.inf)))
        loopless = np.flatnonzero(~constraints.has_self_loops[relations % self.statistics.relation_count])
        merits[tensor(loopless), tensor(entities[loopless])] = -torch.inf

    def _best(self, merits: Tensor, places: Ids, rows: Ids, answers: Ids) -> tuple[Ids, Ids]:
        """The (row, answer) pairs that win a place, given those that are excluded."""
        cells = self.scorer.tensor(rows), self.scorer.tensor(answers)
        excluded_merits = merits[cells].cpu().numpy()
        merits[cells] = -torch.inf
        values, best = (part.cpu().numpy() for part in highest_columns(merits, int(places.max())))
        placed = np.nonzero((np.arange(best.shape[1]) < places[:, None]) & (values > -np.inf))
        would_win = excluded_merits > values[rows, places[rows] - 1]
        return np.append(placed[0], rows[would_win]), np.append(best[placed], answers[would_win])


def highest_columns(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `topk`, which is far slower than a maximum: only the blocks with the highest maxima are searched."""
    width, device = scores.shape[1], scores.device
    in_blocks = width // _BLOCK * _BLOCK
    if 4 * count * _BLOCK > in_blocks:
        return scores.topk(count)
    best_blocks = scores[:, :in_blocks].unflatten(1, (-1, _BLOCK)).amax(2).topk(count).indices
    searched = (best_blocks[..., None] * _BLOCK + torch.arange(_BLOCK, device=device)).flatten(1)
    remainder = torch.arange(in_blocks, width, device=device).expand(len(scores), -1)
    columns = torch.cat([searched, remainder], 1)
    values, places = scores.gather(1, columns).topk(count)
    return values, columns.gather(1, places)
