"""What follows training: seconds for each part of `intse calibrate`, on copies of finished runs.

python benchmarks/calibrating.py RUN [RUN ...]
"""

import argparse
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

from printing import print_table

import intse
import intse.pipeline  # so that importing PyTorch is not timed


def column(path):
    seconds, task, since = Counter(), "Evaluating", time.perf_counter()

    def note(update):
        nonlocal task, since
        now = time.perf_counter()
        seconds[task] += now - since
        task, since = update and update.task, now

    with tempfile.TemporaryDirectory() as scratch:
        run = intse.calibrate(shutil.copytree(path, Path(scratch, "run")), overwrite=True, progress=note)
        note(None)
        return {
            **{name: f"{spent:.1f}" for name, spent in seconds.items()},
            "In all": f"{seconds.total():.1f}",
            "Validation MRR with evidence": f"{run.evaluate('valid').with_evidence.mrr:.3f}",
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    runs = parser.parse_args().runs
    columns = [column(run) for run in runs]
    print_table(
        ("Seconds", *(run.name for run in runs)),
        [(name, *(column.get(name, "-") for column in columns)) for name in columns[0]],
    )
