"""A pass over the whole graph for the facts that could be missing from it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from intse.graph.graph import Facts, Ids
from intse.rerank.retrieval import Shortlister, as_facts
from intse.rules.arrays import Flags, blocks
from intse.rules.statistics import GraphStatistics

_LEAST_WIDTH = 3
_HUB_WIDTH = 16
_CANDIDATES_AT_ONCE = 100_000
_QUERIES_AT_ONCE = 4096


@dataclass(frozen=True)
class CandidateSearch:
    """Queries, and how many answers to take of each. A relation is asked one way, so no fact comes twice."""

    entities: Ids
    relations: Ids
    widths: Ids
    left_out: int = 0  # queries that could not be afforded

    @classmethod
    def plan(
        cls, knowledge: GraphStatistics, relations: Ids, candidates: int, most: int | None = None
    ) -> "CandidateSearch":
        """Every possible fact if there are at most `candidates`; otherwise at least about that many.

        Past `most` queries, those of the best connected entities are kept: most is known about them.
        """
        count, asked = knowledge.entity_count, knowledge.narrow[relations]
        everything = len(relations) * count**2 <= candidates
        askers = [np.arange(count) if everything else knowledge.roles.plausible_entities(r) for r in asked]
        entities, asked = np.concatenate(askers), np.repeat(asked, list(map(len, askers)))
        widest, left_out = count, max(0, len(asked) - (most or len(asked)))
        if left_out:
            kept = np.sort(np.argpartition(knowledge.finder.degrees[entities], left_out)[left_out:])
            entities, asked = entities[kept], asked[kept]
            widest = min(count, max(_HUB_WIDTH, candidates // len(asked)))
        # The more answers a query has, the more it tends to lack.
        widths = knowledge.answer_counts(entities, asked) + max(
            _LEAST_WIDTH, candidates // max(len(asked), 1)
        )
        return cls(entities, asked, np.minimum(widths, widest), left_out)

    def __len__(self) -> int:
        return len(self.entities)

    def only(self, rows: Flags) -> "CandidateSearch":
        return CandidateSearch(self.entities[rows], self.relations[rows], self.widths[rows])

    def batches(self, shortlister: Shortlister) -> Iterator[tuple[int, Facts]]:
        """How many queries each batch covers, and its candidates."""
        for block in blocks(len(self), _QUERIES_AT_ONCE):
            order = block.start + np.argsort(self.widths[block], kind="stable")
            shares = np.cumsum(self.widths[order]) // _CANDIDATES_AT_ONCE
            for some in np.split(order, np.flatnonzero(np.diff(shares)) + 1):
                rows, answers = shortlister.answers(
                    self.entities[some], self.relations[some], self.widths[some]
                )
                asked, count = some[rows], shortlister.scorer.model.relation_count
                yield len(some), as_facts(self.entities[asked], self.relations[asked], answers, count)
