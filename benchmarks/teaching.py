"""Test MRR in equal time: IntSE without a teacher, IntSE with one, and that teacher by itself.

python benchmarks/teaching.py FB15k-237:100 [--out runs/race]

The teacher alone has the settings that it had as a teacher, and the whole of the time.
"""

import argparse
from dataclasses import asdict
from pathlib import Path

from accuracy import trained
from printing import print_table

from intse.models.bilinear import ComplEx
from intse.settings.resolving import ignored_by
from intse.training.distillation import teacher_settings


def row(job, out):
    data, _, seconds = job.partition(":")
    taught = trained(data, seconds, 0, out, evidence=False)
    untaught = trained(data, seconds, 0, out / "untaught", evidence=False, teacher_dimension=0)
    own = asdict(teacher_settings(taught.settings))
    own = {name: own[name] for name in own.keys() - {"time_limit", "seed", "holdout", *ignored_by(ComplEx)}}
    results = [
        run.evaluate("test") for run in (untaught, taught, trained(data, seconds, 0, out / "teacher", **own))
    ]
    mrrs = *(result.mrr for result in results), results[0].popularity.mrr
    return f"{data}, {seconds} s", *(f"{mrr:.3f}" for mrr in mrrs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", metavar="DATA:SECONDS")
    parser.add_argument("--out", type=Path, default=Path("runs/race"))
    arguments = parser.parse_args()
    print_table(
        ("", "IntSE, untaught", "IntSE, taught", "The teacher alone", "Popularity"),
        (row(job, arguments.out) for job in arguments.jobs),
    )
