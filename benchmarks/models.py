"""Training speed of IntSE's variants and the other models, each at its published size, in one run.

python benchmarks/models.py [DATA] [--device cuda]
"""

import argparse

from printing import print_table
from step import examples_per_second, step_for

import intse
from intse.hardware import choose_device

ROWS = {
    "IntSE": {},
    "`reshaping=stacked`": {"reshaping": "stacked"},
    "`padding=zero`": {"padding": "zero"},
    **{
        f"`attention={name}`": {"attention": name}
        for name in ("none", "senet", "eca", "eca-prime", "sknet", "spatial")
    },
    "`permutations=2`": {"permutations": 2},
    **{f"`{name}`": {"model": name} for name in ("conve", "conv-transe", "jointe", "kmae", "tucker")},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="FB15k-237")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    graph, device = intse.read(arguments.data), choose_device(arguments.device)
    speeds = {
        label: examples_per_second(step_for(graph, device, regime="1-n", batch_size=512, **chosen), 4)
        for label, chosen in ROWS.items()
    }
    print_table(
        ("", "Queries a second", "Against IntSE"),
        [(label, f"{speed:,.0f}", f"{speed / speeds['IntSE']:.2f}×") for label, speed in speeds.items()],
    )
