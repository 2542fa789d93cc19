"""A fact as named numbers for the re-ranker, each as it would be if the fact itself were missing.

To add a feature, return it under a new name from one of the functions here. A run stores the names that its
re-ranker was fitted on, so older runs are not affected, as long as no name changes its meaning.

A fact answers two queries, one from each end. The `narrow` one is that of the direction in which its relation
has fewer answers, and the `wide` one the other. So what is learnt of one relation carries over to others.
"""

from collections.abc import Sequence

import numpy as np

from intse.graph.answers import both_directions
from intse.graph.graph import Facts
from intse.rerank.text_features import TextContext, naming, similarities
from intse.rules.arrays import Flags, Floats, highest, places_in_runs, runs, totals
from intse.rules.overlap import PATHS_PER_RELATION
from intse.rules.path_rules import confidence
from intse.rules.paths import Paths
from intse.rules.statistics import GraphStatistics
from intse.rules.unexplained import unexplained_neighbours

Features = dict[str, Floats]

SCORES = ("narrow.score", "wide.score")
DIRECT_LINK = "direct_link"  # the re-ranker treats it apart, as its last input

# A logit that needs no fitting. It serves where there are too few validation facts to learn from.
_PRIOR = {
    **{f"{side}.score": 0.5 for side in ("narrow", "wide")},
    **{f"{side}.room": 0.4 for side in ("narrow", "wide")},
    **{f"{side}.log_best_trait": 0.2 for side in ("narrow", "wide")},
    **{f"paths{length}.log_best1": 0.2 for length in (2, 3, 4)},
    "overlap1.cosine": 2.0,
    DIRECT_LINK: 5.0,
}

_PATHS_PER_FACT = 256
_BEST_RULES = 3
_FAINT = 1e-3  # a confidence that says next to nothing


def describe(
    statistics: GraphStatistics, facts: Facts, scores: Floats, context: TextContext | None = None
) -> Features:
    """Every feature of these facts, given the network's `two_way_scores`."""
    directed = both_directions(facts, statistics.relation_count)
    tail_query_is_narrow = statistics.narrow[facts[:, 1]] == facts[:, 1]
    features = {
        "relation_size": np.log1p(statistics.relation_sizes[facts[:, 1]]),
        "self_loop": facts[:, 0] == facts[:, 2],
    }
    of_queries = {
        "score": scores.ravel(),
        **_of_askers(statistics, directed),
        **_of_traits(statistics, directed),
        **_of_unexplained(statistics, directed),
    }
    if context is not None:
        of_neighbours = context.likeness_to_neighbours(facts)
        features["text.cosine"] = similarities(context.texts, facts[:, 0], facts[:, 2])
        features["text.neighbourhoods"] = of_neighbours[2]
        of_queries["text.neighbours"] = of_neighbours[:2].ravel()
        of_queries["text.answers"] = context.likeness_to_answers(directed)
        of_queries |= naming(context.texts, directed[:, 0], directed[:, 2])
    for name, values in of_queries.items():
        from_head, from_tail = values.reshape(2, -1)
        features |= _by_side(name, from_head, from_tail, tail_query_is_narrow)

    for place in range(PATHS_PER_RELATION):
        name, steps = f"overlap{place + 1}", statistics.overlap.paths[facts[:, 1], place]
        shared = statistics.overlap.between(facts[:, 0], facts[:, 2], steps)
        features[f"{name}.count"] = np.log1p(shared.counts)
        features[f"{name}.cosine"] = np.sqrt(shared.cosines)
        features |= _by_side(f"{name}.share", shared.head_shares, shared.tail_shares, tail_query_is_narrow)

    direct, *longer = statistics.finder.between(facts, _PATHS_PER_FACT)
    for length, paths in enumerate(longer, 2):
        features |= {f"paths{length}.{name}": x for name, x in _of_paths(statistics, facts, paths).items()}
    matched, rules = statistics.rules.matching(direct, facts[:, 1])
    features[DIRECT_LINK] = highest(direct.rows[matched], statistics.rules.confidences[rules], len(facts))
    return features


def prior_weights(names: Sequence[str]) -> Floats:
    return np.array([_PRIOR.get(name, 0) for name in names], np.float32)


def as_matrix(features: Features, names: Sequence[str]) -> Floats:
    """(facts, features)."""
    return np.array([features[name] for name in names], np.float32).T


def _by_side(name: str, from_head: Floats, from_tail: Floats, head_is_narrow: Flags) -> Features:
    return {
        f"narrow.{name}": np.where(head_is_narrow, from_head, from_tail),
        f"wide.{name}": np.where(head_is_narrow, from_tail, from_head),
    }


def _of_askers(statistics: GraphStatistics, directed: Facts) -> Features:
    """How well the entity that asks is connected, and how it suits the relation."""
    finder, span = statistics.finder, 2 * statistics.relation_count
    entities, relations, _ = directed.T
    itself = np.tile(statistics.known.holds(directed[: len(directed) // 2]), 2)
    answers = finder.answer_counts(entities, relations) - itself
    queries, owners = np.unique(entities * span + relations, return_inverse=True)
    best, mean = statistics.cooccurrence.plausibility(*np.divmod(queries, span))
    # How likely the entity is to have one answer more than it has, whichever that may be.
    room = np.where(answers > 0, statistics.cooccurrence.chance_of_more(relations, answers), best[owners])
    counts = {
        "answers": answers,
        "degree": np.maximum(finder.degrees[entities] - itself, 0),
        "roles": statistics.cooccurrence.counts[entities],
        "role_size": finder.role_sizes[relations],
    }
    return {
        **{name: np.log1p(count, dtype=np.float32) for name, count in counts.items()},
        "room": np.log(room + _FAINT),
        "unanswered": answers == 0,
        "best_plausibility": best[owners],
        "mean_plausibility": mean[owners],
    }


def _of_traits(statistics: GraphStatistics, directed: Facts) -> Features:
    """What the answer's other traits say, and what its peers do."""
    count = len(directed)
    rows, _, hits, holders = statistics.traits.premises(directed)
    confidences = confidence(hits, holders)
    surest = highest(rows, confidences, count)
    voters, likenesses, total_likeness = statistics.traits.peers(directed)
    votes = np.bincount(voters, likenesses, count)
    return {
        "best_trait": surest,
        "log_best_trait": _log_confidence(surest),
        "trait_sum": _log_confidence(totals(rows, confidences, count)),
        "trait_count": np.log1p(np.bincount(rows, minlength=count)),
        "best_peer": highest(voters, likenesses, count),
        "peer_votes": np.log1p(10 * votes),
        "peer_share": votes / (total_likeness + _FAINT),
    }


def _of_unexplained(statistics: GraphStatistics, directed: Facts) -> Features:
    """How much of what the asker's known answers leave unexplained this answer accounts for."""
    unexplained, explained = unexplained_neighbours(statistics, directed)
    steps_back = statistics.finder.inverse(statistics.overlap.paths[directed[:, 1], 0, 1])
    own_neighbours = statistics.finder.answer_counts(directed[:, 2], steps_back)
    return {
        "share_explained": explained / np.maximum(unexplained, 1),
        "share_explaining": explained / np.maximum(own_neighbours, 1),
    }


def _of_paths(statistics: GraphStatistics, facts: Facts, paths: Paths) -> Features:
    """What the paths of one length say."""
    count, known_rules = len(facts), statistics.rules
    matched, rules = known_rules.matching(paths, facts[:, 1])
    path_rows, confidences = paths.rows[matched], known_rules.confidences[rules]
    # A path through a well-connected entity says less.
    weighted = confidences / np.sqrt(statistics.finder.degrees[paths.inner[:, matched]].sum(0))

    # Each fact's distinct rules, the most confident first.
    rule_count = max(len(known_rules.confidences), 1)
    keys = np.sort(path_rows * rule_count + known_rules.places[rules])
    rule_rows, places = np.divmod(keys[runs(keys)[0]], rule_count)
    distinct, order = known_rules.ranked_confidences[places], places_in_runs(rule_rows)
    best, leading = np.zeros((_BEST_RULES, count), np.float32), order < _BEST_RULES
    best[order[leading], rule_rows[leading]] = distinct[leading]
    return {
        "best": best[0],
        **{f"log_best{place}": _log_confidence(values) for place, values in enumerate(best, 1)},
        "sum": _log_confidence(totals(path_rows, confidences, count)),
        "weighted_sum": _log_confidence(totals(path_rows, weighted, count)),
        "noisy_or": _log_confidence(totals(rule_rows, -np.log1p(-distinct), count)),
        "count": np.log1p(np.bincount(paths.rows, minlength=count)),
        "rules": np.log1p(np.bincount(rule_rows, minlength=count)),
    }


def _log_confidence(confidences: Floats) -> Floats:
    return np.log1p(confidences / _FAINT)
