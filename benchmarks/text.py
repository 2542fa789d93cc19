"""Test MRR for `intse train DATA --time-limit T` with and without `--texts`. Run it on idle cores.

python benchmarks/text.py TEXTS WN18RR:600 FB15k-237:600 [--only with] [--out runs]

The folder TEXTS holds DATA-texts.tsv.gz for each graph. Finished runs are reused, those of accuracy.py too.
"""

import argparse
from pathlib import Path

import numpy as np
from accuracy import trained
from printing import print_table

from intse.evaluation.metrics import ranked_facts
from intse.storage.saved import SavedRun

COLUMNS = (
    "Graph",
    "Seconds",
    "Texts",
    "MRR",
    "Hits@10",
    "MRR with evidence",
    "Hits@1",
    "Hits@10",
    "MRR, both ends trained",
)


def mrr_between_trained_entities(run):
    """With evidence. An entity in no training fact stands out, as a benchmark has it for a held-out one."""
    ranks = SavedRun(run.path).ranks
    facts = ranked_facts(run.graph, ranks, "test")
    are_trained = np.isin(facts[:, ::2], run.graph.train[:, ::2]).all(1)
    return np.mean(1 / ranks["test.evidence"].reshape(2, -1)[:, are_trained])


def row(job, texts, out):
    data, seconds = job.split(":")
    if texts:
        run = trained(data, seconds, 0, out / "text", texts=texts / f"{Path(data).name}-texts.tsv.gz")
        use = "embeddings and evidence" if run.settings.side_units else "evidence"
    else:
        run, use = trained(data, seconds, 0, out / "accuracy"), "none"
    alone = run.summary()["test"]
    figures = [alone["mrr"], alone["hits@10"], *map(alone["with_evidence"].get, ("mrr", "hits@1", "hits@10"))]
    figures.append(mrr_between_trained_entities(run))
    return Path(data).name, seconds, use, *(f"{figure:.3f}" for figure in figures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path)
    parser.add_argument("jobs", nargs="+", metavar="DATA:SECONDS")
    parser.add_argument("--only", choices=("with", "without"))
    parser.add_argument("--out", type=Path, default=Path("runs"))
    arguments = parser.parse_args()
    sources = {"without": None, "with": arguments.texts}
    chosen = [sources[arguments.only]] if arguments.only else sources.values()
    print_table(COLUMNS, (row(job, texts, arguments.out) for job in arguments.jobs for texts in chosen))
