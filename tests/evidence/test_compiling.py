"""The loops in plain Python, compiled, and in threads."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import torch

from intse.evaluation import fact_scores, query_vectors
from intse.evaluation.baselines import overlap_ranks
from intse.evaluation.fact_scores import two_way_scores
from intse.evaluation.scorer import Scorer
from intse.hardware.workers import in_threads
from intse.rerank.features import describe
from intse.rerank.first_stage import STARTING_WEIGHTS
from intse.rerank.retrieval import Retriever
from intse.rules import compiling
from intse.rules.statistics import GraphStatistics

EVERY_FACT = np.indices((20, 3, 20)).reshape(3, -1).T


def test_plain_and_compiled_loops_give_the_same_bits(run, monkeypatch):
    facts = np.unique(np.random.default_rng(0).integers([20, 3, 20], size=(60, 3)), axis=0)

    def results(*, is_compiled):
        monkeypatch.setattr(compiling, "_is_compiling", SimpleNamespace(set=bool, is_set=lambda: is_compiled))
        statistics = GraphStatistics((20, 3), facts, {})
        retriever = Retriever(run._scorer, statistics, statistics.known, STARTING_WEIGHTS)
        return [
            statistics.counts(),
            describe(statistics, EVERY_FACT[::3], np.zeros((2, 400))),
            list(retriever.shortlists(*np.divmod(np.arange(120), 6), 5)),
            overlap_ranks(statistics, facts, statistics.known),
        ]

    np.testing.assert_equal(results(is_compiled=False), results(is_compiled=True))


def test_a_first_question_does_not_load_the_compiler(run):
    script = (
        "import sys, intse; run = intse.load(sys.argv[1]); run.predict('otter', 'eats');"
        "run.explain('otter', 'eats', 'crab'); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, run.path], text=True).split()
    assert "intse.rules.compiling" in modules
    assert "numba" not in modules


def test_kept_query_vectors_give_the_network_s_scores_even_when_they_overflow(run, monkeypatch):
    monkeypatch.setattr(query_vectors, "_MOST_BYTES", 4 * run.settings.dimension * 50)
    monkeypatch.setattr(fact_scores, "_FACTS_PER_THREAD", 16)
    keeping, plain, rng = Scorer.of_trained(run.model), Scorer(run.model), np.random.default_rng(0)
    for count in (10, 10, 0, 10, 300, 5):
        facts = rng.choice(EVERY_FACT, count)
        np.testing.assert_allclose(two_way_scores(keeping, facts), two_way_scores(plain, facts), atol=1e-5)


def test_threads_work_alone_and_leave_the_caller_s_count():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert in_threads(lambda n: (n, torch.get_num_threads()), range(5)) == [(n, 1) for n in range(5)]
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


def test_threads_that_ask_for_a_count_together_get_the_same_one():
    statistics = GraphStatistics((20, 3), EVERY_FACT[::7], {})
    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(lambda _: statistics.overlap, range(4)))) == 1
