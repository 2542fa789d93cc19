"""Time and memory to read and split generated graphs, each in a fresh process.

python benchmarks/reading.py [--facts 1000000 10000000] [--data FB15k-237]
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

import numpy as np

from intse.graph.answers import AnswerIndex
from intse.graph.reading import read
from intse.graph.splitting import split

FACTS_PER_ENTITY = 10
RELATIONS = 200
BATCH = 100_000
Result = TypeVar("Result")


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


def timed(step: str, work: Callable[[], Result]) -> Result:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    print(f"  {step:6}{time.perf_counter() - wall:7.2f} s ({time.process_time() - cpu:.2f} s of CPU)")
    return result


def measure(source: str) -> None:
    graph = timed("read", lambda: read(source))
    parts = timed("split", lambda: split(graph))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    timed("index", lambda: AnswerIndex(graph.facts, len(graph.entities), len(graph.relations)))
    print(f"  peak memory to read and split: {peak / 1e9:.2f} GB\n  {parts}", flush=True)


def measure_apart(title: str, source: str) -> None:
    print(title, flush=True)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(measure, source).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, nargs="*", default=[1_000_000, 10_000_000])
    parser.add_argument("--data", nargs="*", default=[], help="also measure these files or benchmarks")
    arguments = parser.parse_args()
    for source in arguments.data:
        measure_apart(source, source)
    for count in arguments.facts:
        with tempfile.TemporaryDirectory() as folder:
            write_facts(path := Path(folder) / "facts.tsv", count)
            measure_apart(f"{count:,} facts, {path.stat().st_size / 1e6:,.0f} MB", str(path))


if __name__ == "__main__":
    main()
