"""One of the paper's tables with our figures beside the printed ones, and its layouts."""

import re
from dataclasses import asdict, dataclass
from typing import Any

_HEADINGS = {"mrr": "MRR", "mr": "MR"}
_LATEX_WORDS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
}


@dataclass(frozen=True)
class Figure:
    ours: float | None  # the mean over seeds
    deviation: float | None
    by_seed: list[float]
    printed: float | None


@dataclass(frozen=True)
class Line:
    dataset: str
    label: str
    reconstructed: bool
    queries: int | None  # that our figures rank
    figures: dict[str, Figure]


@dataclass(frozen=True)
class Comparison:
    table: int
    title: str
    preset: str
    seeds: list[int]  # none where nothing is trained
    budget: dict[str, float]  # for each run; empty for the preset's own
    settings: dict[str, Any]
    rows: list[Line]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def caption(self) -> str:
        datasets = " and ".join(dict.fromkeys(row.dataset for row in self.rows))
        preset = self.preset + _listed(self.settings, ", ")
        caption = f"Table {self.table}. {self.title}, on {datasets}. Preset: {preset}."
        if not self.seeds:
            return f"{caption} Nothing is trained."
        budget = _listed(self.budget, "") or "the preset's"
        spread = " (mean ± standard deviation)" if len(self.seeds) > 1 else ""
        return f"{caption} Budget for each run: {budget}. Seeds: {', '.join(map(str, self.seeds))}{spread}."

    def cells(self) -> list[list[str]]:
        """The header, then the rows. Each metric has our column and the paper's."""
        names = [_HEADINGS.get(metric, metric.capitalize()) for metric in self.rows[0].figures]
        cells = [["Data", "Row", *(heading for name in names for heading in (name, "printed"))]]
        for row in self.rows:
            cells.append([row.dataset, row.label + " *" * row.reconstructed])
            for metric, figure in row.figures.items():
                spread = "" if figure.deviation is None else f" ± {_number(metric, figure.deviation)}"
                cells[-1] += [_number(metric, figure.ours) + spread, _number(metric, figure.printed)]
        return cells

    def to_markdown(self) -> str:
        header, *rows = ([_markdown(cell) for cell in row] for row in self.cells())
        rule = ["---"] * 2 + ["---:"] * (len(header) - 2)
        table = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        return "\n\n".join([_markdown(self.caption), table, *map(_markdown, self.notes)])

    def to_latex(self) -> str:
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in self.cells())
        caption = _latex(" ".join([self.caption, *self.notes]))
        opening = [
            r"\begin{table}",
            rf"\caption{{{caption}}}",
            rf"\begin{{tabular}}{{ll{'rr' * len(self.rows[0].figures)}}}",
        ]
        return "\n".join([*opening, header, r"\hline", *rows, r"\end{tabular}", r"\end{table}"])


def _listed(settings: dict[str, Any], lead: str) -> str:
    return lead * bool(settings) + ", ".join(f"{name}={value}" for name, value in settings.items())


def _number(metric: str, value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if metric == "mrr" or metric.startswith("hits") else f"{value:,.0f}"


def _markdown(text: str) -> str:
    return re.sub(r"[\\|*`<\[]", r"\\\g<0>", text)


def _latex(text: str) -> str:
    return re.sub(r"[\\~^±&%$#_{}]", lambda match: _LATEX_WORDS.get(match[0], "\\" + match[0]), text)
