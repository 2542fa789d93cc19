"""The manual's line plots."""

from matplotlib import rc_context
from matplotlib.figure import Figure

COLOURS = "#2a78d6", "#d9622b", "#3a9a5c", "#8a63c9", "#7a7a7a"
MOST_MARKED = 20  # points of a curve


def draw_curves(curves, path, **axis_options):
    """`curves` are lists of (x, y) pairs, by label."""
    figure = Figure((6.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for (label, points), colour in zip(curves.items(), COLOURS, strict=False):
        marker = "o" if len(points) <= MOST_MARKED else None
        axes.plot(*zip(*points, strict=True), color=colour, marker=marker, markersize=4, label=label)
    axes.set(**axis_options)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False, loc="lower right")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "intse"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
