"""Splits that do not inflate the figures: at random or by date, with twin facts in one split."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from intse.errors import IntseError
from intse.graph.graph import Facts, Graph, Ids
from intse.graph.keys import merged_facts
from intse.graph.twins import Twins


def split(
    graph: Graph, *, valid: float = 0.1, test: float = 0.1, seed: int = 0, relation: int | None = None
) -> Graph:
    """Hold out these shares of all the graph's facts, or as many as leave every label in training.

    Where nothing can be held out, `valid` and `test` come back empty. With a `relation`, the shares are
    of its facts, and no others are held out but their twins.
    """
    if seed < 0:
        raise IntseError(f"The seed must not be negative, but is {seed}.")
    facts = merged_facts(graph)
    groups = Twins(facts, *graph.sizes).groups()
    # A fact's rank is that of its group of twins. Groups are held out from the highest rank down.
    ranks = np.random.default_rng(seed).permutation(len(facts))[groups]
    eligible = np.ones(len(facts), bool)
    if relation is not None:
        eligible = np.isin(groups, groups[facts[:, 1] == relation])
        ranks = np.where(eligible, ranks + 1, 0)
    asked = sizes_asked(int(eligible.sum()), valid, test)
    spare = np.zeros(len(facts), bool)
    while spare.sum() < sum(asked):
        rest = np.flatnonzero(~spare) if spare.any() else slice(None)
        released = eligible[rest] & ~_needed(graph, facts[rest], ranks[rest])
        if not released.any():
            break
        spare[rest] = released
    return _cut(graph, facts, np.where(spare, ranks, -1), *asked)


def split_in_order(graph: Graph, rows: Ids, dates: Ids, *, valid: float, test: float) -> Graph:
    """The oldest facts train and the newest test. Each of `dates` is a mention of the fact in `rows`."""
    facts = graph.train
    groups = Twins(facts, *graph.sizes).groups()
    first_dates = np.full(len(facts), dates.max())
    np.minimum.at(first_dates, groups[rows], dates)
    # Less one, so that the oldest date always trains.
    return _cut(graph, facts, first_dates[groups] - 1, *sizes_asked(len(facts), valid, test))


def sizes_asked(count: int, valid: float, test: float) -> tuple[int, int]:
    if not (valid >= 0 and test >= 0 and valid + test < 1):
        raise IntseError(
            f"The valid and test shares must be at least 0 and add up to less than 1, not {valid} and {test}."
        )
    return max(round(valid * count), int(valid > 0)), max(round(test * count), int(test > 0))


def _needed(graph: Graph, facts: Facts, ranks: Ids) -> NDArray[np.bool_]:
    """Whole groups that between them mention every label. If any group can be spared, some are left out."""
    entity_count = len(graph.entities)
    label_count = entity_count + len(graph.relations)
    mentions = (facts[:, 0], facts[:, 1] + entity_count, facts[:, 2])
    highest = np.zeros(label_count, np.int64)
    lowest = np.full(label_count, rank_count := ranks.max() + 1)
    for labels in mentions:
        np.minimum.at(lowest, labels, ranks)
        np.maximum.at(highest, labels, ranks)
    needed = np.zeros(rank_count + 1, bool)  # the last place is for labels with no facts
    # A label's only group must stay. Each label that those do not cover keeps its lowest group.
    needed[lowest[lowest == highest]] = True
    staying = np.flatnonzero(needed[ranks])
    covered = np.zeros(label_count, bool)
    for labels in mentions:
        covered[labels[staying]] = True
    needed[lowest[~covered]] = True
    return needed[ranks]


def _cut(graph: Graph, facts: Facts, ranks: Ids, valid_size: int, test_size: int) -> Graph:
    """Test takes the highest ranks and valid the next. Equal ranks stay together, and -1 stays in train."""
    sizes = np.bincount(ranks + 1)[1:]
    descending = np.flatnonzero(sizes)[::-1]
    totals = np.concatenate([[0], np.cumsum(sizes[descending])])

    def groups_nearest(size: float, least: int, most: int) -> int:
        return int(np.clip(np.abs(totals - size).argmin(), least, most))

    asked = valid_size + test_size
    held = groups_nearest(asked, (valid_size > 0) + (test_size > 0), len(descending))
    # A shortfall is shared in proportion, but each split gets a group while there are two.
    most_tested = held - 1 if valid_size and held > 1 else held
    tested = groups_nearest(totals[held] * test_size / max(asked, 1), test_size > 0, most_tested)
    floors = np.concatenate([[len(sizes)], descending])
    in_train, in_test = ranks < floors[held], ranks >= floors[tested]
    return replace(graph, train=facts[in_train], valid=facts[~in_train & ~in_test], test=facts[in_test])
