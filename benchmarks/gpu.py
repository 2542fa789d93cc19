"""All that there is to check on a GPU, in under ten minutes: its tests, and then its tables.

python benchmarks/gpu.py [DATA] [--device cuda] [--seconds 60]
"""

import argparse
import subprocess
import sys
import tempfile
import time

import step
from printing import print_table

import intse
from intse.hardware import choose_device


def row(data, device, seconds):
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        run = intse.train(data, folder, device=device, time_limit=seconds)
        wait, summary, result = time.perf_counter() - began, run.summary(), run.evaluate("test")
    speed = summary["examples"] / summary["seconds"]
    mrrs = result.mrr, result.with_evidence.mrr, result.popularity.mrr
    return seconds, f"{wait:.0f}", f"{speed:,.0f}", *(f"{mrr:.3f}" for mrr in mrrs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="FB15k-237")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=int, default=60)
    arguments = parser.parse_args()
    device = choose_device(arguments.device)
    tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "gpu"], check=False)
    step.show(step.measure(arguments.data, device))
    print_table(
        ("Time limit", "Whole wait, s", "Examples a second", "Test MRR", "With evidence", "Popularity"),
        [row(arguments.data, arguments.device, arguments.seconds)],
    )
    sys.exit(tests.returncode)
