from itertools import product

import numpy as np
import pytest

from intse.graph.answers import AnswerIndex


@pytest.mark.parametrize("seed", range(20))
def test_answers_match_brute_force(seed):
    random = np.random.default_rng(seed)
    entity_count, relation_count = random.integers(1, [12, 4]).tolist()
    facts = random.integers([entity_count, relation_count, entity_count], size=(3 * seed, 3))
    known = {fact for h, r, t in facts.tolist() for fact in ((h, r, t), (t, r + relation_count, h))}
    index = AnswerIndex(facts, entity_count, relation_count)

    queries = random.permutation(list(product(range(entity_count), range(2 * relation_count))))
    rows, answers = index.answers_to(*queries.T)
    assert sorted(map(tuple, np.column_stack([queries[rows], answers]).tolist())) == sorted(known)

    rows, answers = index.answers_at(np.arange(len(index)))
    assert list(zip(index.entities[rows], index.relations[rows], answers, strict=True)) == sorted(known)
    assert len(index) == len({fact[:2] for fact in known})
