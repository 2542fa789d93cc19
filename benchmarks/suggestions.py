"""What `suggest` loses by asking only the most promising queries, against asking them all.

python benchmarks/suggestions.py RUN [RUN ...]
"""

import argparse
import time
from pathlib import Path

from printing import print_table

import intse

TOPS = (100, 1000)
WHOLE = 10_000  # a list so long that a benchmark's search is complete


def timed(path, top):
    run, start = intse.load(path), time.perf_counter()
    return run.suggest(top=top), f"{time.perf_counter() - start:.1f}"


def rows(path):
    whole, whole_seconds = timed(path, WHOLE)
    if whole.note:
        raise SystemExit(f"{path} is too large to search the whole of.")
    for top in TOPS:
        found, seconds = timed(path, top)
        lists = found, whole[:top]
        facts, best = ({(row.head, row.relation, row.tail) for row in each} for each in lists)
        means = (f"{sum(row.probability for row in each) / top:.3f}" for each in lists)
        yield path.name, f"{top:,}", f"{len(facts & best) / top:.0%}", *means, seconds, whole_seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    header = (
        *("Run", "`--top`", "Also in the whole search's", "Mean probability", "The whole search's"),
        *("Seconds", "The whole search's"),
    )
    print_table(header, [row for path in parser.parse_args().runs for row in rows(path)])
