"""What a user waits for at the command line, each in a new process, on a finished run.

python benchmarks/commands.py RUN
"""

import argparse
import statistics
import subprocess
import sys
import time

import intse


def seconds(*arguments, repeats=5):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    run = parser.parse_args().run
    graph = intse.load(run).graph
    head, relation, tail = graph.label(graph.train[:1])[0]
    query = [f"--head={head}", f"--relation={relation}"]
    commands = {
        "--help": [],
        "evaluate": [run],
        "predict": [run, *query],
        "explain": [run, *query, f"--tail={tail}"],
    }
    print("| Command | Seconds |\n| --- | ---: |")
    print(f"| `import torch` alone | {seconds('-c', 'import torch'):.2f} |")
    for name, arguments in commands.items():
        print(f"| `intse {name}` | {seconds('-m', 'intse', name, *arguments):.2f} |")
