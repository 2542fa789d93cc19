"""A pass over the whole graph for the facts that could be missing from it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from intse.graph.graph import Ids
from intse.rerank.retrieval import Retriever, Shortlists
from intse.rules.arrays import Flags, blocks_of_work
from intse.rules.statistics import GraphStatistics

_LEAST_WIDTH = 3
_MOST_EXTRA_WIDTH, _MOST_EXTRA_IN_HASTE = 500, 13  # for a query's known answers
_CANDIDATES_AT_ONCE, _COST_OF_A_QUERY = 250_000, 30


@dataclass(frozen=True)
class CandidateSearch:
    """Queries, and how many answers to take of each. A relation is asked one way, so no fact comes twice."""

    entities: Ids
    relations: Ids
    widths: Ids
    left_out: int = 0  # queries that could not be afforded

    @classmethod
    def plan(
        cls, statistics: GraphStatistics, relations: Ids, candidates: int, most_queries: int | None = None
    ) -> CandidateSearch:
        """Every possible fact if there are at most `candidates`; otherwise at least about that many.

        Past `most_queries`, those of the best connected entities are kept: most is known about them.
        """
        finder, constraints = statistics.finder, statistics.constraints
        asked = statistics.narrow[relations[constraints.trained_relations[relations]]]
        is_exhaustive = len(asked) * int(constraints.trained_entities.sum()) ** 2 <= candidates

        def askers(relation: int) -> Ids:
            possible = constraints.possible_answers(int(finder.inverse(np.array(relation))))
            if not is_exhaustive:
                possible = possible & statistics.cooccurrence.plausible_entities(relation)
            return np.flatnonzero(possible)

        by_relation = [askers(relation) for relation in asked]
        entities = np.concatenate([asked[:0], *by_relation])
        asked = np.repeat(asked, list(map(len, by_relation)))
        left_out = max(0, len(asked) - (most_queries or len(asked)))
        if left_out:
            kept = np.sort(np.argpartition(finder.degrees[entities], left_out)[left_out:])
            entities, asked = entities[kept], asked[kept]
        # The more answers a query has, the more it tends to lack.
        most_extra = _MOST_EXTRA_IN_HASTE if left_out else _MOST_EXTRA_WIDTH
        extra = np.minimum(finder.answer_counts(entities, asked), most_extra)
        widths = extra + max(_LEAST_WIDTH, candidates // max(len(asked), 1))
        return cls(entities, asked, np.minimum(widths, statistics.entity_count), left_out)

    def __len__(self) -> int:
        return len(self.entities)

    def only(self, rows: Flags | Ids) -> CandidateSearch:
        return CandidateSearch(self.entities[rows], self.relations[rows], self.widths[rows])

    def batches(self, retriever: Retriever) -> Iterator[tuple[Ids, Shortlists]]:
        """Some of the queries, and their candidates."""
        for block in blocks_of_work(self.widths + _COST_OF_A_QUERY, _CANDIDATES_AT_ONCE):
            found = retriever.shortlists(self.entities[block], self.relations[block], self.widths[block])
            yield np.arange(block.start, block.stop), found
