"""A fact as named numbers for the re-ranker, each as it would be if the fact itself were missing.

To add a feature, return it under a new name from one of the functions here. A run stores the names that its
re-ranker was fitted on, so older runs are not affected, as long as no name changes its meaning.

A fact answers two queries, one from each end. The `narrow` one is that of the direction in which its relation
has fewer answers, and the `wide` one the other. So what is learnt of one relation carries over to others.
"""

from collections.abc import Sequence

import numpy as np

from intse.graph.answers import both_directions
from intse.graph.graph import Facts, Ids
from intse.rerank.text_features import TextContext, naming, similarities
from intse.rules.arrays import Floats
from intse.rules.lists import summaries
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
    **{f"{direction}.score": 0.5 for direction in ("narrow", "wide")},
    **{f"{direction}.room": 0.4 for direction in ("narrow", "wide")},
    **{f"{direction}.log_best_trait": 0.2 for direction in ("narrow", "wide")},
    **{f"paths{length}.log_best1": 0.2 for length in (2, 3, 4)},
    "overlap1.cosine": 2.0,
    DIRECT_LINK: 5.0,
}

_PATHS_PER_FACT = 256
_FAINT = 1e-3  # a confidence that says next to nothing


def describe(
    statistics: GraphStatistics, facts: Facts, scores: Floats, context: TextContext | None = None
) -> Features:
    """Every feature of these facts, given the network's `two_way_scores`."""
    tail_query_is_narrow = statistics.narrow[facts[:, 1]] == facts[:, 1]
    # Each fact's narrow query and then its wide one, as rows of `both_directions`.
    rows = np.arange(len(facts))
    narrow_first = np.append(
        rows + len(facts) * ~tail_query_is_narrow, rows + len(facts) * tail_query_is_narrow
    )
    directed = np.asfortranarray(both_directions(facts, statistics.relation_count).take(narrow_first, 0))
    features = {
        "relation_size": _log_count(statistics.relation_sizes[facts[:, 1]]),
        "self_loop": facts[:, 0] == facts[:, 2],
    }
    of_queries = {
        "score": scores.take(narrow_first),
        **_of_askers(statistics, directed),
        **_of_traits(statistics, directed),
        **_of_unexplained(statistics, directed),
    }
    if context is not None:
        of_neighbours = context.likeness_to_neighbours(facts)
        features["text.cosine"] = similarities(context.texts, facts[:, 0], facts[:, 2])
        features["text.neighbourhoods"] = of_neighbours[2]
        of_queries["text.neighbours"] = of_neighbours[:2].take(narrow_first)
        of_queries["text.answers"] = context.likeness_to_answers(directed)
        of_queries |= naming(context.texts, directed[:, 0], directed[:, 2])
    for name, values in of_queries.items():
        features |= _by_direction(name, values)

    for place in range(PATHS_PER_RELATION):
        name, steps = f"overlap{place + 1}", statistics.overlap.paths[:, place].take(facts[:, 1], 0)
        shared = statistics.overlap.between(facts[:, 0], facts[:, 2], steps)
        features[f"{name}.count"] = _log_count(shared.counts)
        features[f"{name}.cosine"] = np.sqrt(shared.cosines)
        shares = np.append(shared.head_shares, shared.tail_shares)
        features |= _by_direction(f"{name}.share", shares.take(narrow_first))

    direct, *longer = statistics.finder.between(facts, _PATHS_PER_FACT)
    for length, paths in enumerate(longer, 2):
        features |= {f"paths{length}.{name}": x for name, x in _of_paths(statistics, facts, paths).items()}
    features[DIRECT_LINK] = statistics.rules.support(direct, facts[:, 1]).best[0]
    return features


def prior_weights(names: Sequence[str]) -> Floats:
    return np.array([_PRIOR.get(name, 0) for name in names], np.float32)


def as_matrix(features: Features, names: Sequence[str]) -> Floats:
    """(facts, features)."""
    return np.array([features[name] for name in names], np.float32).T


def _by_direction(name: str, values: Floats) -> Features:
    narrow, wide = values.reshape(2, -1)
    return {f"narrow.{name}": narrow, f"wide.{name}": wide}


def _of_askers(statistics: GraphStatistics, directed: Facts) -> Features:
    """How well the entity that asks is connected, and how it suits the relation."""
    finder, (entities, relations, _) = statistics.finder, directed.T
    itself = np.tile(finder.holds(directed[: len(directed) // 2]), 2)
    answers = finder.answer_counts(entities, relations) - itself
    best, mean = statistics.cooccurrence.plausibility(entities, relations)
    # How likely the entity is to have one answer more than it has, whichever that may be.
    room = np.where(answers > 0, statistics.cooccurrence.chance_of_more(relations, answers), best)
    return {
        "answers": _log_count(answers),
        "degree": _log_count(np.maximum(finder.degrees[entities] - itself, 0)),
        "roles": _log_count(statistics.cooccurrence.counts[entities]),
        "role_size": _log_count(finder.role_sizes[relations]),
        "room": np.log(room + _FAINT, dtype=np.float32),
        "unanswered": answers == 0,
        "best_plausibility": best,
        "mean_plausibility": mean,
    }


def _of_traits(statistics: GraphStatistics, directed: Facts) -> Features:
    """What the answer's other traits say, and what its peers do."""
    rows, _, hits, holders = statistics.traits.premises(directed)
    premises, total, surest = summaries(rows, confidence(hits, holders), len(directed))
    voters, likenesses, total_likeness = statistics.traits.peers(directed)
    _, votes, best_peer = summaries(voters, likenesses, len(directed))
    return {
        "best_trait": surest,
        "log_best_trait": _log_confidence(surest),
        "trait_sum": _log_confidence(total),
        "trait_count": _log_count(premises),
        "best_peer": best_peer,
        "peer_votes": _log_count(10 * votes),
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
    support = statistics.rules.support(paths, facts[:, 1])
    return {
        "best": support.best[0],
        **{f"log_best{place}": _log_confidence(values) for place, values in enumerate(support.best, 1)},
        "sum": _log_confidence(support.total),
        "weighted_sum": _log_confidence(support.weighted),
        "noisy_or": _log_confidence(support.noisy_or),
        "count": _log_count(support.paths),
        "rules": _log_count(support.rules),
    }


def _log_count(counts: Floats | Ids) -> Floats:
    return np.log(counts + 1, dtype=np.float32)  # `log1p` is slower, on most processors many times


def _log_confidence(confidences: Floats) -> Floats:
    return _log_count(confidences / _FAINT)
