"""Evidence from particular entities. Having a known fact, such as living in the kelp forest, is a trait.

Some traits go with others: whatever lives in the kelp forest tends to eat crab. And entities with many traits
in common are peers, which tend to share the rest. A trait is a query in the index of known answers, and the
entities that have it are its answers.
"""

import numpy as np

from intse.graph.answers import concatenated_ranges
from intse.graph.graph import Arrays, Facts, Ids
from intse.rules.arrays import Floats, SparseRows, padded
from intse.rules.nearest_rows import affordable_table, strongest_overlaps
from intse.rules.path_rules import LEAST_HITS, confidence
from intse.rules.paths import PathFinder

_PREMISES, _PEERS = 32, 32
_LEAST_LIKENESS = 0.03


class Traits:
    """Its methods take facts in either direction, and ask whether the tail has the trait that they state."""

    def __init__(self, finder: PathFinder, arrays: Arrays) -> None:
        self._finder, self._arrays = finder, arrays

    def premises(self, directed: Facts) -> tuple[Ids, Ids, Ids, Ids]:
        """Other traits of the tail that go with this one: rows, traits, hits and holders, surest first."""
        asked, traits = self._traits(directed)
        owners, rules = self._ranges("trait_bounds", traits)
        premises = self._arrays["trait_premises"].take(rules).astype(np.int64)
        held = self._holding(premises, directed[asked, 2].take(owners))
        # A trait that links the tail to the head is a direct link, which is weighed elsewhere.
        held = held[self._finder.known.entities[premises[held]] != directed[asked[owners[held]], 0]]
        hits, holders = self._arrays["trait_hits"][rules[held]], self._arrays["trait_sizes"][premises[held]]
        return asked[owners[held]], premises[held], hits, holders

    def peers(self, directed: Facts) -> tuple[Ids, Floats, Floats]:
        """Rows and likenesses of the tail's peers that have this trait, and each row's total likeness."""
        asked, traits = self._traits(directed)
        owners, places = self._ranges("peer_bounds", directed[asked, 2])
        held = self._holding(traits.take(owners), self._arrays["peers"].take(places))
        return (
            asked[owners[held]],
            self._arrays["peer_likeness"][places[held]],
            self._arrays["peer_totals"][directed[:, 2]],
        )

    def answers(self, entities: Ids, relations: Ids) -> SparseRows:
        """(queries, entities): the summed confidence of an entity's traits that go with answering."""
        asked, traits = self._finder.find_queries(entities, relations)
        owners, rules = self._ranges("trait_bounds", traits)
        premises = self._arrays["trait_premises"][rules]
        confidences = confidence(self._arrays["trait_hits"][rules], self._arrays["trait_sizes"][premises])
        return self._finder.summed_answers(asked[owners], premises, confidences, len(entities))

    def extended(self, finder: PathFinder) -> "Traits":
        """For a finder that extends this one's."""
        arrays = dict(self._arrays)
        for name, count in (("trait_bounds", len(finder.known)), ("peer_bounds", finder.entity_count)):
            arrays[name] = np.pad(arrays[name], (0, count + 1 - len(arrays[name])), "edge")
        arrays["peer_totals"] = padded(arrays["peer_totals"], finder.entity_count)
        return Traits(finder, arrays)

    def _traits(self, directed: Facts) -> tuple[Ids, Ids]:
        return self._finder.find_queries(directed[:, 0], directed[:, 1])

    def _ranges(self, name: str, rows: Ids) -> tuple[Ids, Ids]:
        bounds = self._arrays[name]
        return concatenated_ranges(bounds[rows], bounds[rows + 1] - bounds[rows])

    def _holding(self, traits: Ids, entities: Ids) -> Ids:
        return self._finder.find_links(traits, entities)[0]


def count_traits(finder: PathFinder) -> Arrays:
    known, count = finder.known, finder.entity_count
    common = np.flatnonzero(known.counts >= LEAST_HITS)
    rows, entities = known.answers_at(common)
    traits = common[rows]

    holders = affordable_table(traits, entities, np.ones(len(traits)), (len(known), count))
    sizes = np.diff(holders.indptr)
    bounds, premises, hits = strongest_overlaps(
        holders, LEAST_HITS, lambda hits, premises: confidence(hits, sizes[premises]), _PREMISES
    )

    # Likeness is a cosine in which rare traits count for more, shrunk for entities that have few.
    weights = known.counts[traits] ** -0.25
    weights /= np.sqrt(np.bincount(entities, weights**2, count))[entities] + 0.3
    profiles = affordable_table(entities, traits, weights, (count, len(known)))
    peer_bounds, peers, likeness = strongest_overlaps(
        profiles, _LEAST_LIKENESS, lambda cosines, _: cosines, _PEERS
    )
    totals = np.bincount(np.repeat(np.arange(count), np.diff(peer_bounds)), likeness, count)
    return {
        "trait_bounds": bounds,
        "trait_premises": premises,
        "trait_hits": hits.astype(np.int32),
        "trait_sizes": sizes,
        "peer_bounds": peer_bounds,
        "peers": peers,
        "peer_likeness": likeness,
        "peer_totals": totals.astype(np.float32),
    }
