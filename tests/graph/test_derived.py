from random import Random

import pytest

from intse.graph.derived import derived_notes, derived_relations
from intse.io.reading import read


def clinic(seed, kept=1.0, extra=0):
    """A gene has the signs of its diseases, or a share of them, and perhaps others."""
    random = Random(seed)
    causes = {(f"g{random.randrange(60)}", f"d{disease}") for disease in range(80)}
    signs = {(f"d{random.randrange(80)}", f"s{random.randrange(40)}") for _ in range(400)}
    joined = sorted({(gene, sign) for gene, disease in causes for other, sign in signs if other == disease})
    shown = {*random.sample(joined, round(kept * len(joined)))}
    shown |= {(f"g{random.randrange(60)}", f"x{number}") for number in range(extra)}
    facts = [(disease, "caused_by", gene) for gene, disease in causes]
    facts += [(disease, "has", sign) for disease, sign in signs] + [
        (gene, "shows", sign) for gene, sign in shown
    ]
    return read(facts), len(shown & set(joined)) / len(joined), len(shown & set(joined)) / len(shown)


@pytest.mark.parametrize("seed", range(5))
def test_a_composed_relation_is_found_with_its_exact_shares(seed):
    graph, confidence, coverage = clinic(seed, kept=0.95, extra=10)
    (found,) = derived_relations(graph.train, *graph.sizes)
    assert (found.relation, found.steps) == (2, (3, 1))
    assert (found.confidence, found.coverage) == pytest.approx((confidence, coverage))
    assert derived_notes(graph)[0].startswith("shows follows from caused_by (reversed) and then has")


@pytest.mark.parametrize("options", [{"kept": 0.6}, {"extra": 300}])
def test_a_rule_must_both_hold_and_cover(options):
    assert derived_notes(clinic(0, **options)[0]) == []


def test_paths_back_to_their_start_count_against_no_rule():
    children = [(f"child{number}", "of", f"parent{number // 2}") for number in range(40)]
    siblings = [(f"child{number}", "sibling", f"child{number ^ 1}") for number in range(40)]
    (note,) = [note for note in derived_notes(read(children + siblings)) if note.startswith("sibling")]
    assert "from of and then of (reversed): that rule holds 100%" in note
