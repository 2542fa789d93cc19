"""Test MRR of several choices of settings, on several graphs, at one budget for each graph.

python benchmarks/comparison.py umls:20 kinship:20 --rows model=conve model=transe
python benchmarks/comparison.py codex-s --steps 750 --rows "" optimizer=adam --split valid

A row is settings joined by commas, or `models` for one row each. A job without seconds takes `--steps`.
"""

import argparse
from pathlib import Path

from accuracy import trained
from printing import print_table

from intse.models import MODELS


def mrr(job, row, arguments):
    data, _, seconds = job.partition(":")
    chosen = dict(pair.split("=") for pair in f"{arguments.fixed},{row}".split(",") if pair)
    budget = {} if seconds else {"steps": arguments.steps}
    out = arguments.out / f"{row or 'default'},{arguments.fixed},{budget.get('steps', '')}"
    result = trained(data, seconds or 0, 0, out, evidence=False, **budget, **chosen).evaluate(arguments.split)
    return f"{result.mrr:.3f}" + " (a sample)" * bool(result.sampled_from)


def label(row):
    is_guessed = any(f"model={name}" == row and model.reconstructed for name, model in MODELS.items())
    return f"`{row.replace(',', ' ')}`" + " (a reconstruction)" * is_guessed if row else "default"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", metavar="DATA[:SECONDS]")
    parser.add_argument("--rows", nargs="+", required=True)
    parser.add_argument("--fixed", default="", help="settings for every row, joined by commas")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--split", default="test")
    parser.add_argument("--out", type=Path, default=Path("runs/comparison"))
    arguments = parser.parse_args()
    rows = [f"model={name}" for name in sorted(MODELS)] if arguments.rows == ["models"] else arguments.rows
    print_table(
        ("", *(job.replace(":", ", ") + " s" * (":" in job) for job in arguments.jobs)),
        ([label(row), *(mrr(job, row, arguments) for job in arguments.jobs)] for row in rows),
    )
