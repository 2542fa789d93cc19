"""A fact as numbers for the re-ranker, each as it would be if the fact itself were missing."""

import numpy as np

from intse.graph.answers import both_directions
from intse.graph.graph import Facts
from intse.rules.arrays import Floats, blocks, highest, places_in_runs, runs
from intse.rules.path_rules import confidence
from intse.rules.paths import Paths
from intse.rules.statistics import GraphStatistics

# Columns that the re-ranker treats apart from the rest.
SCORES, EVIDENCE, DIRECT = slice(0, 2), slice(18, None), -1

_PATHS_PER_FACT = 256
_BEST_RULES = 3
_FAINT = 1e-3  # a confidence that says next to nothing


def describe(knowledge: GraphStatistics, facts: Facts, scores: Floats) -> Floats:
    """(facts, features), given the network's `two_way_scores`."""
    parts = [_described(knowledge, facts[block], scores[:, block]) for block in blocks(len(facts), 8192)]
    return np.concatenate(parts)


def _described(knowledge: GraphStatistics, facts: Facts, scores: Floats) -> Floats:
    directed = both_directions(facts, knowledge.relation_count)
    ends = np.array(
        [scores.ravel(), *_of_ends(knowledge, directed), *_of_traits(knowledge, directed)], np.float32
    )
    ends = ends.reshape(-1, 2, len(facts))
    # The end with fewer answers comes first, so that what is learnt of one relation carries over to others.
    ends = np.where(knowledge.narrow[facts[:, 1]] == facts[:, 1], ends, ends[:, ::-1])
    direct, *longer = knowledge.finder.between(facts, _PATHS_PER_FACT)
    columns = list(ends.reshape(-1, len(facts)))
    columns[SCORES.stop : SCORES.stop] = (
        np.log1p(knowledge.relation_sizes[facts[:, 1]]),
        facts[:, 0] == facts[:, 2],
    )
    for paths in longer:
        columns += _of_paths(knowledge, facts, paths)
    matched, rules = knowledge.rules.matching(direct, facts[:, 1])
    columns.append(highest(direct.rows[matched], knowledge.rules.confidences[rules], len(facts)))
    return np.ascontiguousarray(np.array(columns, np.float32).T)


def _of_ends(knowledge: GraphStatistics, directed: Facts) -> list[Floats]:
    """For each head and then each tail: how well it is connected, and how it suits the relation."""
    entities, relations, _ = directed.T
    itself = np.tile(knowledge.known.holds(directed[: len(directed) // 2]), 2)
    answers = knowledge.answer_counts(entities, relations) - itself
    degrees = np.maximum(knowledge.finder.degrees[entities] - itself, 0)
    queries, owners = np.unique(knowledge.finder.query_keys(entities, relations), return_inverse=True)
    best, mean = knowledge.roles.plausibility(*np.divmod(queries, 2 * knowledge.relation_count))
    counts = (answers, degrees, knowledge.roles.counts[entities], knowledge.role_sizes[relations])
    return [
        *(np.log1p(count, dtype=np.float32) for count in counts),
        answers == 0,
        best[owners],
        mean[owners],
    ]


def _of_traits(knowledge: GraphStatistics, directed: Facts) -> list[Floats]:
    """For each tail and then each head: what its other traits say, and what its peers do."""
    count = len(directed)
    rows, _, hits, holders = knowledge.traits.premises(directed)
    confidences = confidence(hits, holders)
    surest, total = highest(rows, confidences, count), np.bincount(rows, confidences, count)
    columns = [surest, *np.log1p([surest / _FAINT, total / _FAINT, np.bincount(rows, minlength=count)])]
    rows, likenesses, totals = knowledge.traits.peers(directed)
    votes = np.bincount(rows, likenesses, count)
    return [*columns, highest(rows, likenesses, count), np.log1p(10 * votes), votes / (totals + _FAINT)]


def _of_paths(knowledge: GraphStatistics, facts: Facts, paths: Paths) -> list[Floats]:
    """The best confidences among paths of one length, their noisy-or, and how many paths there are."""
    count, confidences = len(facts), knowledge.rules.confidences
    matched, rules = knowledge.rules.matching(paths, facts[:, 1])
    rows = paths.rows[matched]
    # A path through a well-connected entity says less.
    weights = confidences[rules] / np.sqrt(knowledge.finder.degrees[paths.inner[:, matched]].sum(0))
    sums = [np.bincount(rows, confidences[rules], count), np.bincount(rows, weights, count)]
    keys = np.sort(rows * len(confidences) + knowledge.rules.places[rules])
    rows, places = np.divmod(keys[runs(keys)[0]], max(len(confidences), 1))
    distinct, order = knowledge.rules.ranked_confidences[places], places_in_runs(rows)
    best, leading = np.zeros((_BEST_RULES, count), np.float32), order < _BEST_RULES
    best[order[leading], rows[leading]] = distinct[leading]
    sums.append(np.bincount(rows, -np.log1p(-distinct), count))
    tallies = (np.bincount(paths.rows, minlength=count), np.bincount(rows, minlength=count))
    return [best[0], *np.log1p(np.array([*best, *sums]) / _FAINT), *np.log1p(tallies)]
