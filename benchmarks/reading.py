"""Time and memory to read and split generated graphs, each in a fresh process.

python benchmarks/reading.py [--facts 1000000 10000000] [--data FB15k-237]
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from printing import print_table

from intse.graph.answers import AnswerIndex
from intse.graph.splitting import split
from intse.io.reading import read

FACTS_PER_ENTITY = 10
RELATIONS = 200
BATCH = 100_000


def write_facts(path: Path, count: int) -> None:
    """Random facts. A tenth of the relations are symmetric, so that the split has twins to keep together."""
    random = np.random.default_rng(0)
    with path.open("w") as file:
        for start in range(0, count, BATCH):
            size = min(BATCH, count - start)
            facts = random.integers(
                [count // FACTS_PER_ENTITY, RELATIONS, count // FACTS_PER_ENTITY], size=(size, 3)
            )
            mirrored = 2 * np.flatnonzero(facts[:-1:2, 1] < RELATIONS // 10)
            facts[mirrored + 1] = facts[mirrored, ::-1]
            file.writelines(f"entity/{h}\trelation/{r}\tentity/{t}\n" for h, r, t in facts.tolist())


def measure(source):
    times = [time.perf_counter()]
    graph = read(source)
    times.append(time.perf_counter())
    split(graph)
    times.append(time.perf_counter())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    AnswerIndex(graph.facts, *graph.sizes)
    times.append(time.perf_counter())
    return [f"{figure:.2f}" for figure in (*np.diff(times), peak / 1e9)]


def measure_apart(source):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure, source).result()


def rows(sources, counts):
    for source in sources:
        yield source, *measure_apart(source)
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            write_facts(path := Path(folder) / "facts.tsv", count)
            yield f"{count:,}", *measure_apart(str(path))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, nargs="*", default=[1_000_000, 10_000_000])
    parser.add_argument("--data", nargs="*", default=[], help="also measure these files or benchmarks")
    arguments = parser.parse_args()
    print_table(
        ("Facts", "Read, s", "Split, s", "Index, s", "Peak memory, GB"), rows(arguments.data, arguments.facts)
    )
