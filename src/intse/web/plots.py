"""The report's figures, each as an SVG image inside a data address."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from intse.evaluation.reliability import Bin

Values = NDArray[np.float32]

_ACCENT, _SOFT, _FAINT = "#2458c5", "#5b6676", "#c3cad6"
# In inches, at which the text matches the page's: across a desktop's page, and across a phone's.
WIDTHS = _WIDE, _NARROW = 9.0, 3.8
_MOST_LETTERS = 44
_LEAST_DEPARTURE = 1e-4  # below it, colours would only magnify rounding
_STYLE = {
    "text.parse_math": False,  # a label may hold dollar signs
    "svg.fonttype": "none",  # the browser has fonts for more scripts than Matplotlib does
    "svg.hashsalt": "intse",  # the same run gives the same page
    "font.size": 9,
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _FAINT,
    "axes.labelcolor": _SOFT,
    "xtick.color": _SOFT,
    "ytick.color": _SOFT,
    "legend.frameon": False,
}


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@_styled()
def learning_curves(history: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """By title."""
    curves = {}
    for key, title in {"loss": "Training loss", "valid_mrr": "Validation MRR"}.items():
        if points := [(event["steps"], event[key]) for event in history if event.get(key) is not None]:
            figure = Figure((_NARROW, 2.5))
            axes = figure.add_subplot(xlabel="Steps", title=title)
            axes.plot(*zip(*points, strict=True), ".-", color=_ACCENT)
            axes.set_xlim(left=0)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            curves[title] = _address(figure)
    return curves


@_styled()
def reliability(bins: Sequence[Bin]) -> str:
    figure = Figure((_NARROW, 3.0))
    axes = figure.add_subplot(xlabel="Expected share of held-out facts", ylabel="Observed share")
    axes.plot([0, 1], [0, 1], "--", color=_FAINT)
    sizes = [12 * group.count**0.4 for group in bins]
    axes.scatter([group.predicted for group in bins], [group.observed for group in bins], sizes, _ACCENT)
    return _address(figure)


@_styled()
def scatter(
    points: Values, groups: Mapping[str, NDArray[np.bool_]], labels: Sequence[str], width: float
) -> str:
    """Points coloured by group. They are labelled in order, wherever there is room."""
    figure = Figure((width, 5.5))
    axes = figure.add_subplot()
    axes.set_axis_off()
    size = float(np.clip(800 * width / len(points), 3, 36))
    ungrouped = ~np.any(list(groups.values()), 0)
    dots = partial(axes.scatter, s=size, alpha=0.7, linewidths=0, rasterized=True)
    if ungrouped.any():
        dots(points[ungrouped, 0], points[ungrouped, 1], color=_FAINT, label="other")
    for name, members in groups.items():
        dots(points[members, 0], points[members, 1], label=_plain(name))
    figure.legend(loc="outside lower center", ncols=2 if width == _WIDE else 1, markerscale=6 / size**0.5)
    _label_where_free(axes, points, labels, width)
    return _address(figure)


def _label_where_free(axes: Axes, points: Values, labels: Sequence[str], width: float) -> None:
    places = (points - points.min(0)) / (np.ptp(points, axis=0) + 1e-9)  # as shares of the plot
    room = np.array([2 / width, 0.07])  # that one label takes
    free = np.ones(len(points), bool)
    while free.any():
        first = int(free.argmax())
        across = places[first, 0]
        alignment = "left" if across < room[0] / 3 else "right" if across > 1 - room[0] / 3 else "center"
        text = _plain(labels[first], 22)
        axes.annotate(text, points[first], (0, 3), textcoords="offset points", ha=alignment, in_layout=False)
        free &= (np.abs(places - places[first]) > room).any(1)


@_styled()
def gate_heatmap(gates: Values, relations: Sequence[str], width: float = _WIDE) -> str | None:
    """Each gate less its channel's mean, with like channels side by side. None if the relations are alike."""
    departures = gates - gates.mean(0)
    limit = float(np.abs(departures).max())
    if limit < _LEAST_DEPARTURE:
        return None
    order = np.linalg.svd(departures, full_matrices=False).Vh[0].argsort()
    figure = Figure((width, 1.4 + 0.22 * len(gates)))
    axes = figure.add_subplot(xlabel=f"{gates.shape[1]} channels", xticks=[])
    image = axes.imshow(
        departures[:, order], "RdBu", aspect="auto", interpolation="none", vmin=-limit, vmax=limit
    )
    axes.set_yticks(
        range(len(gates)), [_plain(name, _MOST_LETTERS if width == _WIDE else 22) for name in relations]
    )
    ticks = MaxNLocator(3, symmetric=True)
    figure.colorbar(image, label="Gate, less the mean", location="bottom", aspect=5 * width, ticks=ticks)
    return _address(figure)


def _plain(label: str, most: int = _MOST_LETTERS) -> str:
    """Short enough for a plot, and free of the control characters that XML forbids."""
    if len(label) > most:
        kept = most // 3  # long labels, such as IRIs, differ most at their ends
        label = label[:kept] + "…" + label[kept + 1 - most :]
    return "".join(letter if letter.isprintable() else " " for letter in label)


def _address(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(
        image, format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
