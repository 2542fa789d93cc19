"""Evidence from particular entities. Having a known fact, such as living in the kelp forest, is a trait.

Some traits go with others: whatever lives in the kelp forest tends to eat crab. And entities with many traits
in common are peers, which tend to share the rest. A trait is a query in the index of known answers, and the
entities that have it are its answers.
"""

from functools import cached_property

import numpy as np

from intse.graph.answers import AnswerIndex, concatenated_ranges
from intse.graph.graph import Arrays, Facts, Ids
from intse.rules.arrays import Floats, Map, best_in_groups, blocks, padded
from intse.rules.compiling import FACTS, loop
from intse.rules.lists import Lists, SparseRows, listing, place_of
from intse.rules.nearest_rows import affordable_table, strongest_overlaps
from intse.rules.path_rules import DOUBT, LEAST_HITS, confidence
from intse.rules.paths import Links, PathFinder, query_of

_PREMISES, _PEERS = 32, 32
_LEAST_LIKENESS = 0.03
_ENTITIES_AT_ONCE = 256


class Traits:
    """Its methods take facts in either direction, and ask whether the tail has the trait that they state."""

    def __init__(self, finder: PathFinder, arrays: Arrays) -> None:
        self._finder, self._arrays = finder, arrays

    def premises(self, directed: Facts) -> tuple[Ids, Ids, Ids, Ids]:
        """Other traits of the tail that go with this one: rows, traits, hits and holders, surest first."""
        traits, arrays = self._finder.queries(directed[:, 0], directed[:, 1]), self._arrays
        rows, rules = self._held(directed[:, 2], traits, "trait_bounds", "trait_premises", lists_traits=True)
        premises = arrays["trait_premises"].take(rules)
        # A trait that links the tail to the head is a direct link, which is weighed elsewhere.
        kept = self._finder.known.entities.take(premises) != directed[:, 0].take(rows)
        rows, rules, premises = rows[kept], rules[kept], premises[kept]
        return rows, premises, arrays["trait_hits"].take(rules), arrays["trait_sizes"].take(premises)

    def peers(self, directed: Facts) -> tuple[Ids, Floats, Floats]:
        """Rows and likenesses of the tail's peers that have this trait, and each row's total likeness."""
        traits, tails = self._finder.queries(directed[:, 0], directed[:, 1]), directed[:, 2]
        rows, places = self._held(traits, tails, "peer_bounds", "peers", lists_traits=False)
        return rows, self._arrays["peer_likeness"].take(places), self._arrays["peer_totals"][tails]

    def peers_with_more(self, entities: Ids, relations: Ids) -> Floats:
        """(2, queries): the share of the asker's peers that have more answers, and their best likeness."""
        peers = self._arrays["peer_bounds"], self._arrays["peers"], self._arrays["peer_likeness"]
        found, answers = (
            np.zeros((2, len(entities)), np.float32),
            self._finder.answer_counts(entities, relations),
        )
        _weigh_peers(entities, relations, answers, *peers, self._finder.links, found)
        found[0] /= self._arrays["peer_totals"][entities] + _LEAST_LIKENESS
        return found

    def answers(self, entities: Ids, relations: Ids) -> SparseRows:
        """(queries, entities): the summed confidence of an entity's traits that go with answering."""
        asked, traits = self._finder.find_queries(entities, relations)
        bounds = self._arrays["trait_bounds"]
        owners, rules = concatenated_ranges(bounds[traits], bounds[traits + 1] - bounds[traits])
        premises = self._arrays["trait_premises"][rules]
        confidences = confidence(self._arrays["trait_hits"][rules], self._arrays["trait_sizes"][premises])
        return self._finder.summed_answers(
            asked[owners], premises.astype(np.int64), confidences, len(entities)
        )

    @cached_property
    def _profile_lengths(self) -> Floats:
        _, holders, weights = _weighted_holdings(self._finder.known)
        return _lengths(holders, weights, self._finder.entity_count)

    def _held(self, others: Ids, owners: Ids, bounds: str, listed: str, *, lists_traits: bool) -> Ids:
        """(2, found) rows and places: the listed traits that an entity has, or holders of a trait."""
        lists, holders = (self._arrays[bounds], self._arrays[listed]), self._finder.links.answers
        return listing(
            lambda found: _list_held(others, owners, *lists, lists_traits, holders, found),
            2,
            max(_PREMISES, _PEERS) * len(owners),
        )


@loop(4 * FACTS)
def _list_held(
    others: Ids, owners: Ids, bounds: Ids, listed: Ids, lists_traits: bool, holders: Lists, found: Ids
) -> int:
    size = 0
    for row in range(len(owners)):
        if owners[row] < 0 or others[row] < 0:
            continue
        for place in range(bounds[owners[row]], bounds[owners[row] + 1]):
            if size < found.shape[1]:  # it is written over unless it is held, which saves a branch
                found[0, size], found[1, size] = row, place
            if lists_traits:
                size += int(place_of(holders, listed[place], others[row]) >= 0)
            else:
                size += int(place_of(holders, others[row], listed[place]) >= 0)
    return size


@loop(FACTS)
def _weigh_peers(
    entities: Ids,
    relations: Ids,
    answers: Ids,
    bounds: Ids,
    peers: Ids,
    likeness: Floats,
    links: Links,
    found: Floats,
) -> None:
    for row in range(len(entities)):
        for place in range(bounds[entities[row]], bounds[entities[row] + 1]):
            query = query_of(links, peers[place], relations[row])
            if query >= 0 and links.answers.counts[query] > answers[row]:
                found[0, row] += likeness[place]
                found[1, row] = max(found[1, row], likeness[place])


class ExtendedTraits(Traits):
    """For a finder that extends the base's. The `new` entities get peers, and the rest keep theirs."""

    def __init__(self, base: Traits, finder: PathFinder, new: Ids) -> None:
        arrays = dict(base._arrays)
        for name, count in (("trait_bounds", len(finder.known)), ("peer_bounds", finder.entity_count)):
            arrays[name] = np.pad(arrays[name], (0, count + 1 - len(arrays[name])), "edge")
        arrays["peer_totals"] = padded(arrays["peer_totals"], finder.entity_count)
        super().__init__(finder, arrays)
        self._of_new = Traits(finder, _find_peers(finder, new, base._profile_lengths))

    def peers(self, directed: Facts) -> tuple[Ids, Floats, Floats]:
        rows, likenesses, totals = super().peers(directed)
        new_rows, new_likenesses, new_totals = self._of_new.peers(directed)
        return np.append(rows, new_rows), np.append(likenesses, new_likenesses), totals + new_totals


def _find_peers(finder: PathFinder, new: Ids, trained_lengths: Floats) -> Arrays:
    """Among the trained entities, whose profiles have these lengths."""
    lengths = padded(trained_lengths, finder.entity_count)
    lengths[len(trained_lengths) :] = lengths[new] = np.inf
    found = [(new[:0], np.empty(0, np.int32), np.empty(0))]
    for block in blocks(len(new), _ENTITIES_AT_ONCE):
        some, own = new[block], finder.known.leaving(new[block])
        queries, neighbours = own.answers_at(np.arange(len(own)))
        traits = finder.find_queries(neighbours, finder.inverse(own.relations[queries]))[1]
        rows, holder_counts = np.searchsorted(some, own.entities[queries]), finder.known.counts[traits]
        weights = _trait_weights(holder_counts) * (holder_counts >= LEAST_HITS)
        products = weights**2 / _lengths(rows, weights, len(some))[rows]
        table = finder.summed_answers(rows, traits, products, len(some))
        rows, likeness = table.rows, table.values / lengths[table.columns]
        alike = np.flatnonzero(likeness >= _LEAST_LIKENESS)
        order, places = best_in_groups(rows[alike], likeness[alike])
        best = alike[order[places < _PEERS]]
        found.append((some[rows[best]], table.columns[best], likeness[best]))
    entities, peers, likeness = map(np.concatenate, zip(*found, strict=True))
    return _peer_arrays(
        np.append(0, np.cumsum(np.bincount(entities, minlength=len(lengths)))), peers, likeness
    )


def count_traits(finder: PathFinder, each: Map = map) -> Arrays:
    known, count = finder.known, finder.entity_count
    traits, entities, weights = _weighted_holdings(known)

    holders = affordable_table(traits, entities, np.ones(len(traits)), (len(known), count))
    sizes = np.diff(holders.indptr)
    bounds, premises, hits = strongest_overlaps(holders, LEAST_HITS, 1 / (sizes + DOUBT), _PREMISES, each)

    weights /= _lengths(entities, weights, count)[entities]
    profiles = affordable_table(entities, traits, weights, (count, len(known)))
    peers = strongest_overlaps(profiles, _LEAST_LIKENESS, np.ones(count), _PEERS, each)
    return {
        "trait_bounds": bounds,
        "trait_premises": premises,
        "trait_hits": hits.astype(np.int32),
        "trait_sizes": sizes,
        **_peer_arrays(*peers),
    }


def renumbered_traits(counts: Arrays, before: AnswerIndex, after: AnswerIndex) -> Arrays:
    """The same trait rules, for an index that has every query of the one that they were counted on."""
    places = np.searchsorted(after.starts, after.ranges(before.entities, before.relations)[0])
    rule_counts, sizes = np.zeros((2, len(after)), counts["trait_sizes"].dtype)
    rule_counts[places], sizes[places] = np.diff(counts["trait_bounds"]), counts["trait_sizes"]
    return {
        "trait_bounds": np.append(0, np.cumsum(rule_counts, dtype=np.int64)),
        "trait_premises": places.astype(np.int32)[counts["trait_premises"]],
        "trait_hits": counts["trait_hits"],
        "trait_sizes": sizes,
    }


def _weighted_holdings(known: AnswerIndex) -> tuple[Ids, Ids, Floats]:
    """Each trait that is shared, with each entity that has it, and its weight in that entity's profile."""
    common = np.flatnonzero(known.counts >= LEAST_HITS)
    rows, entities = known.answers_at(common)
    return common[rows], entities, _trait_weights(known.counts[common])[rows]


def _trait_weights(holder_counts: Ids) -> Floats:
    """Likeness is a cosine of profiles, in which rare traits count for more."""
    return holder_counts**-0.25


def _lengths(entities: Ids, weights: Floats, count: int) -> Floats:
    """Of each entity's profile, and a little more, which shrinks the likeness of those with few traits."""
    return np.sqrt(np.bincount(entities, weights**2, count)) + 0.3


def _peer_arrays(bounds: Ids, peers: Ids, likeness: Floats) -> Arrays:
    count = len(bounds) - 1
    totals = np.bincount(np.repeat(np.arange(count), np.diff(bounds)), likeness, count).astype(np.float32)
    return {"peer_bounds": bounds, "peers": peers, "peer_likeness": likeness, "peer_totals": totals}
