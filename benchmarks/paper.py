"""IntSE as published, trained to its end: the test figures, and the curve of validation MRR.

python benchmarks/paper.py [DATA] [--epochs 500] [--plot docs/images/paper.svg]

The run is kept in --out, so the command can be resumed, or repeated with more epochs.
"""

import argparse
from pathlib import Path

from plotting import draw_curves
from printing import print_table

import intse

COLUMNS = ("", "Epochs", "Best epoch", "Training, s", "MRR", "Mean rank", "Hits@1", "Hits@10")


def figures(result):
    return f"{result.mrr:.3f}", f"{result.mr:,.0f}", f"{result.hits[1]:.3f}", f"{result.hits[10]:.3f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="WN18RR")
    parser.add_argument("--epochs", type=int, default=500)
    parser.add_argument("--out", type=Path, default=Path("runs/paper-preset"))
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    epochs, folder = arguments.epochs, arguments.out / Path(arguments.data).name
    run = intse.train(arguments.data, folder, preset="paper", epochs=epochs, evidence=False, resume=True)
    summary, result = run.summary(), run.evaluate("test")
    steps_per_epoch = summary["steps"] / epochs
    curve = [(event["steps"] / steps_per_epoch, event["valid_mrr"]) for event in run.history]
    best_epoch, _ = max(curve, key=lambda point: point[1])
    if arguments.plot:
        draw_curves({"--preset paper": curve}, arguments.plot, xlabel="Epochs", ylabel="Validation MRR")
    print_table(
        COLUMNS,
        [
            ("`--preset paper`", epochs, f"{best_epoch:.0f}", f"{summary['seconds']:.0f}", *figures(result)),
            ("Popularity", "", "", "", *figures(result.popularity)),
        ],
    )
