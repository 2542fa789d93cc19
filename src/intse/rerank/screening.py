"""Which queries of a search to ask, where asking them all would take too long.

A first round asks some of every relation. Each later one takes those that a regression on cheap signals
expects most of, going by what the rounds before it found.
"""

import numpy as np

from intse.graph.graph import Ids
from intse.hardware.workers import in_threads
from intse.rerank.retrieval import Retriever
from intse.rerank.search import CandidateSearch
from intse.rules.arrays import Floats, blocks, grouped, runs
from intse.rules.lists import summaries
from intse.rules.statistics import GraphStatistics

ROUNDS = (0.15, 0.25, 0.3, 0.3)  # shares of the queries that can be afforded
_QUERIES_AT_ONCE = 8192
_STIFFNESS = 3  # holds each relation's regression near that of all
_SHARPNESS = 2  # a query's worth is this power of its percentile, since the best matter most


class Screen:
    def __init__(self, retriever: Retriever, search: CandidateSearch) -> None:
        statistics, entities, relations = retriever.statistics, search.entities, search.relations
        signals = np.hstack(
            in_threads(
                lambda block: _signals(statistics, entities[block], relations[block]),
                blocks(len(search), _QUERIES_AT_ONCE),
            )
        )
        signals = (signals - signals.mean(1, keepdims=True)) / (signals.std(1, keepdims=True) + 1e-6)
        self._signals = np.column_stack([*signals, np.full(len(search), 3, np.float32)])
        # A query with no answer yet is another kind of question. So is one with a settled answer that the
        # signals know nothing of, such as a held-out one, since that may be all that they point to.
        answers = statistics.finder.answer_counts(entities, relations)
        has_more = retriever.settled.ranges(entities, relations)[1] > answers
        kinds, order = grouped(4 * relations + 2 * has_more + (answers > 0))
        self._groups = np.split(order, runs(kinds)[0][1:])
        self._is_asked = np.zeros(len(search), bool)

    def choose(self, count: int, best_merits: Floats) -> Ids:
        """So many more queries, in order, given the merit of the best candidate of each that was asked."""
        promise = self._promise(best_merits) if self._is_asked.any() else self._lots()
        promise[self._is_asked] = -np.inf
        chosen = np.sort(np.argpartition(-promise, count - 1)[:count])
        self._is_asked[chosen] = True
        return chosen

    def _lots(self) -> Floats:
        """A group's share goes with the root of its size."""
        lots = -np.random.default_rng(0).random(len(self._is_asked))
        for group in self._groups:
            lots[group] *= len(group) ** 0.5
        return lots

    def _promise(self, best_merits: Floats) -> Floats:
        """Each query's expected worth, plus one standard deviation."""
        signals, is_asked, identity = self._signals, self._is_asked, np.eye(self._signals.shape[1])
        seen, merits, worth = signals[is_asked], best_merits[is_asked], np.zeros(len(signals))
        worth[is_asked] = (np.searchsorted(np.sort(merits), merits) / len(merits)) ** _SHARPNESS
        common = np.linalg.solve(seen.T @ seen + identity, seen.T @ worth[is_asked])
        promise = signals @ common
        errors = worth - promise
        usual_variance = errors[is_asked].var()
        for group in self._groups:
            asked, own = group[is_asked[group]], signals[group]
            seen = signals[asked]
            uncertainty = np.linalg.inv(seen.T @ seen + _STIFFNESS * identity)
            weights = uncertainty @ (seen.T @ errors[asked])
            variance = (((errors[asked] - seen @ weights) ** 2).sum() + 2 * usual_variance) / max(
                len(asked), 2
            )
            promise[group] += own @ weights + np.sqrt(variance * (1 + ((own @ uncertainty) * own).sum(1)))
        return promise


def _signals(statistics: GraphStatistics, entities: Ids, relations: Ids) -> Floats:
    """(signals, queries): hints that a query lacks an answer, none of which needs the network."""
    finder, cooccurrence = statistics.finder, statistics.cooccurrence
    answers = finder.answer_counts(entities, relations)
    best, mean = cooccurrence.plausibility(entities, relations)
    room = np.where(answers > 0, cooccurrence.chance_of_more(relations, answers), best)

    reached = statistics.rules.answers(entities, relations)
    rows = reached.rows
    queries = finder.queries(entities, relations)[rows]
    is_new = finder.links.answers.places(queries, reached.columns.astype(np.int64)) < 0
    _, _, best_rules = summaries(rows, reached.values * is_new, len(entities))

    counts = answers, finder.degrees[entities], cooccurrence.counts[entities]
    of_peers = statistics.traits.peers_with_more(entities, relations)
    signals = (
        *np.log1p(counts),
        np.log(room + 1e-3),
        best,
        mean,
        np.sqrt(best_rules),
        best_rules > 0,
        *of_peers,
    )
    return np.array(signals, np.float32)
