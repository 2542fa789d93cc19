"""What the texts of a fact's two ends say of each other."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from intse.graph.answers import concatenated_ranges, sorted_distinct
from intse.graph.graph import Facts, Ids
from intse.models.texts import NAME_WORDS, TextTable
from intse.rules.arrays import Floats, blocks
from intse.rules.statistics import GraphStatistics

_PAIRS_AT_ONCE = 512  # their vectors stay in cache
_MOST_ANSWERS = 12


def similarities(texts: TextTable, ones: Ids, others: Ids) -> Floats:
    """The cosine of each pair's texts."""
    pairs = torch.from_numpy(np.stack([ones, others])).to(texts.vectors.device)
    cosines = texts.vectors.new_empty(len(ones))
    for block in blocks(len(ones), _PAIRS_AT_ONCE if cosines.is_cpu else len(ones) + 1):
        first, second = (texts.vectors.index_select(0, ids) for ids in pairs[:, block])
        cosines[block] = first.mul_(second).sum(1)
    return cosines.cpu().numpy()


class TextContext:
    """Compares an answer's text with those of the entities that are already linked to the one that asks."""

    def __init__(self, texts: TextTable, statistics: GraphStatistics) -> None:
        self.texts, self._statistics = texts, statistics
        # The sum of each entity's neighbours' vectors, filled in when it is first needed.
        with torch.inference_mode(False):
            self._sums = torch.empty_like(texts.vectors)
        self._is_summed = np.zeros(len(texts.vectors), bool)

    def likeness_to_answers(self, directed: Facts) -> Floats:
        """The cosine with some of the query's other answers."""
        known, likeness = self._statistics.known, np.zeros(len(directed), np.float32)
        answered, queries = self._statistics.finder.find_queries(directed[:, 0], directed[:, 1])
        for block in blocks(len(answered), _PAIRS_AT_ONCE):
            some, answers = queries[block], directed[answered[block], 2]
            rows, places = concatenated_ranges(
                known.starts[some], np.minimum(known.counts[some], _MOST_ANSWERS)
            )
            is_other = known.answers[places] != answers[rows]
            sums = self._summed(rows[is_other], known.answers[places[is_other]], len(some))
            likeness[answered[block]] = _cosines(sums, self.texts.vectors[self._tensor(answers)])
        return likeness

    def likeness_to_neighbours(self, facts: Facts) -> Floats:
        """(3, facts) cosines: the tail with the head's neighbours, the reverse, and both neighbourhoods."""
        self._sum_neighbours(sorted_distinct(facts[:, ::2].ravel()))
        is_known, likeness = self._statistics.known.holds(facts), np.empty((3, len(facts)), np.float32)
        for block in blocks(len(facts), _PAIRS_AT_ONCE):
            ends = self._tensor(facts[block, ::2].T)
            (head, tail), (near_head, near_tail) = (
                F.embedding(ends, self.texts.vectors),
                F.embedding(ends, self._sums),
            )
            if len(own := self._tensor(np.flatnonzero(is_known[block]))):  # a fact is no evidence of itself
                near_head[own] -= tail[own]
                near_tail[own] -= head[own]
            likeness[:, block] = (
                _cosines(near_head, tail),
                _cosines(near_tail, head),
                _cosines(near_head, near_tail),
            )
        return likeness

    def _sum_neighbours(self, entities: Ids) -> None:
        if len(new := entities[~self._is_summed[entities]]):
            links = self._statistics.known.leaving(new)
            rows = np.repeat(np.searchsorted(new, links.entities), links.counts)
            self._sums[self._tensor(new)] = self._summed(rows, links.answers, len(new))
            self._is_summed[new] = True

    def _summed(self, rows: Ids, entities: Ids, count: int) -> Tensor:
        """For each of `count` rows, which are sorted, the sum of its entities' vectors."""
        starts = self._tensor(np.searchsorted(rows, np.arange(count)))
        return F.embedding_bag(self._tensor(entities), self.texts.vectors, starts, mode="sum")

    def _tensor(self, ids: Ids) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(ids), device=self.texts.vectors.device)


def _cosines(ones: Tensor, others: Tensor) -> Floats:
    """Zero where either is zero, or is only what rounding left of a subtraction."""
    lengths = ones.norm(dim=1).clamp_(min=0.1) * others.norm(dim=1).clamp_(min=0.1)
    return ((ones * others).sum(1) / lengths).cpu().numpy()


def naming(texts: TextTable, entities: Ids, others: Ids) -> dict[str, Floats]:
    """How each entity's name turns up in the other's name, and in the rest of the other's text."""
    names = np.ascontiguousarray(texts.words[entities, :NAME_WORDS].T)
    words = np.ascontiguousarray(texts.words[others].T)  # (words, pairs), so that loops run along the pairs
    lengths = (names != 0).sum(0)
    matches = np.where(names, names, -1)[:, None] == words
    in_name, in_text = matches[:, :NAME_WORDS].any(1).sum(0), matches[:, NAME_WORDS:].any(1).sum(0)
    places = matches[:, NAME_WORDS:].any(0).argmax(0)
    is_named = (in_text == lengths) & (lengths > 0)
    return {
        "name_length": lengths,
        "name_in_name": in_name / np.maximum(lengths, 1),
        "name_in_text": in_text / np.maximum(lengths, 1),
        "is_named": is_named,
        "is_named_early": is_named / np.sqrt(1 + places),  # a definition starts with the wider kind
    }
