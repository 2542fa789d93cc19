import json
import subprocess
import sys
from dataclasses import asdict
from itertools import combinations_with_replacement, product
from random import Random

import numpy as np
import pytest
from graph.samples import numbered_facts, parts_of

from intse.graph.categories import CATEGORIES, relation_categories
from intse.graph.inspection import TwinSummary, inspect
from intse.io.reading import read


def test_what_would_spoil_the_figures_is_counted():
    train = [
        ("a", "parent", "b"),
        ("a", "parent", "b"),
        ("a", "parent", "c"),
        ("b", "child", "a"),
        ("c", "is", "c"),
    ]
    found = inspect(
        read({"train": train, "valid": [("c", "is", "c")], "test": [("c", "child", "a"), ("d", "new", "b")]})
    )
    assert (found.entities, found.relations, found.facts) == (4, 4, 6)
    assert (found.train, found.valid, found.test) == (4, 1, 2)
    assert (found.repeats, found.self_loops, found.facts_in_two_splits, found.leaked) == (1, 1, 1, 1)
    assert (found.unseen_examples, found.unseen_relations, found.unseen_facts) == (("d",), 1, 1)
    assert found.twins == (TwinSummary("inverse", "child", "parent", 1.0, 1),)
    assert found.categories == {"1-to-1": 2, "1-to-n": 1, "n-to-1": 1, "n-to-m": 0}
    assert json.loads(json.dumps(asdict(found)))["by_relation"][0] == {
        "relation": "child",
        "facts": 2,
        "category": "n-to-1",
    }


@pytest.mark.parametrize("seed", range(30))
def test_twins_and_leaks_match_brute_force(seed):
    random = Random(seed)
    graph = read({name: numbered_facts(random, size, 4, 3) for name, size in (("train", 25), ("test", 8))})
    train, _, test = map(set, parts_of(graph))
    facts = train | test
    expected, leaked = set(), set()
    for (first, second), inverted in product(
        combinations_with_replacement(graph.relations.labels, 2), (0, 1)
    ):
        mirrors = {
            (h, r, t): (t, second, h) if inverted else (h, second, t) for h, r, t in facts if r == first
        }
        pairs = [(one, other) for one, other in mirrors.items() if other in facts and other != one]
        share = len(pairs) / max(sum(fact[1] == name for fact in facts) for name in (first, second))
        if share >= 0.5:
            leaks = {a for pair in pairs for a, b in (pair, pair[::-1]) if a in test and b in train}
            kind = "symmetric" if first == second else ("duplicate", "inverse")[inverted]
            expected.add(TwinSummary(kind, first, second, share, len(leaks)))
            leaked |= leaks
    found = inspect(graph)
    assert (set(found.twins), found.leaked) == (expected, len(leaked))


@pytest.mark.parametrize(("name", "counts"), [("FB15k-237", [13, 26, 75, 110]), ("WN18RR", [2, 4, 3, 2])])
def test_the_categories_of_tested_relations_match_the_known_counts(datasets, name, counts):
    graph = read(datasets / f"{name}.tar.gz")
    categories = relation_categories(graph)[np.unique(graph.test[:, 1])]
    assert np.bincount(categories, minlength=len(CATEGORIES)).tolist() == counts


def test_what_prediction_imports_is_light():
    script = "import sys, intse.graph.categories; print({'pyarrow', 'pooch', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
