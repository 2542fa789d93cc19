"""Tables 2 to 9 of the IntSE paper: what each row runs, and the figures printed for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

FB, WN = "FB15k-237", "WN18RR"
MAIN = ("mrr", "mr", "hits@10", "hits@1")


@dataclass(frozen=True)
class Row:
    label: str
    settings: Mapping[str, Any]
    printed: Mapping[str, tuple[float | None, ...]]  # for each data set, one figure for each metric
    within: tuple[str, str] | None = None  # a relation category and a direction


@dataclass(frozen=True)
class PaperTable:
    title: str
    metrics: tuple[str, ...]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)

    @property
    def datasets(self) -> list[str]:
        return list(self.rows[0].printed)


def _intse(**changes: Any) -> dict[str, Any]:
    return {"model": "intse", **changes}


def _interacte(permutations: int = 1, **changes: Any) -> dict[str, Any]:
    return {"model": "interacte", "permutations": permutations, **changes}


# fmt: off
_COMPARED = {
    "ConvE":       ((0.325, 244, 0.501, 0.237), (0.430, 4187, 0.520, 0.400)),
    "Conv-TransE": ((0.330, None, 0.510, 0.240), (0.460, None, 0.520, 0.430)),
    "InteractE":   ((0.354, 172, 0.535, 0.263), (0.463, 5202, 0.528, 0.430)),
    "DMACM":       ((0.270, 244, 0.440, None), (0.230, 552, 0.540, None)),
    "KMAE":        ((0.326, 235, 0.502, 0.240), (0.448, 4441, 0.524, 0.415)),
    "JointE":      ((0.356, 177, 0.543, 0.262), (0.471, 4655, 0.537, 0.438)),
    "IntSE":       ((0.359, 179, 0.540, 0.267), (0.469, 5007, 0.532, 0.439)),
}
# For ConvE, InteractE and IntSE. The paper's 1-to-n and n-to-1 labels are exchanged here; see the note.
_BY_CATEGORY = {
    ("1-to-1", "head"): ((0.374, 0.505), (0.386, 0.547), (0.391, 0.561)),
    ("1-to-n", "head"): ((0.444, 0.644), (0.466, 0.647), (0.472, 0.652)),
    ("n-to-1", "head"): ((0.091, 0.170), (0.106, 0.192), (0.112, 0.198)),
    ("n-to-m", "head"): ((0.261, 0.459), (0.276, 0.476), (0.285, 0.479)),
    ("1-to-1", "tail"): ((0.366, 0.510), (0.368, 0.547), (0.372, 0.550)),
    ("1-to-n", "tail"): ((0.069, 0.150), (0.074, 0.141), (0.079, 0.152)),
    ("n-to-1", "tail"): ((0.762, 0.878), (0.777, 0.881), (0.780, 0.888)),
    ("n-to-m", "tail"): ((0.375, 0.603), (0.395, 0.617), (0.400, 0.621)),
}
_BY_PERMUTATIONS = {
    ("InteractE", 1): (0.353, 0.537, 0.619, 0.694, 0.764, 0.829),
    ("InteractE", 2): (0.353, 0.534, 0.616, 0.692, 0.761, 0.824),
    ("InteractE", 3): (0.349, 0.533, 0.613, 0.688, 0.759, 0.822),
    ("IntSE", 1):     (0.354, 0.539, 0.620, 0.695, 0.766, 0.830),
    ("IntSE", 2):     (0.353, 0.537, 0.615, 0.691, 0.763, 0.827),
    ("IntSE", 3):     (0.350, 0.535, 0.614, 0.688, 0.758, 0.822),
}
# fmt: on

TABLES = {
    2: PaperTable(
        "Data sets",
        ("entities", "relations", "train", "valid", "test"),
        [
            Row(
                "counts",
                {},
                {FB: (14_541, 237, 272_115, 17_535, 20_466), WN: (40_943, 11, 86_835, 3_034, 3_134)},
            )
        ],
    ),
    3: PaperTable(
        "Main results",
        MAIN,
        [Row(name, {"model": name.lower()}, {FB: fb, WN: wn}) for name, (fb, wn) in _COMPARED.items()],
        ["The paper quotes the other models' figures from their own papers."],
    ),
    4: PaperTable(
        "Results by relation category",
        ("mrr", "hits@10"),
        [
            Row(
                f"{direction}, {category}: {name}",
                {"model": name.lower()},
                {FB: figures},
                (category, direction),
            )
            for (category, direction), by_model in _BY_CATEGORY.items()
            for name, figures in zip(("ConvE", "InteractE", "IntSE"), by_model, strict=True)
        ],
        ["The paper swaps its 1-to-n and n-to-1 rows. Here each is under its true category."],
    ),
    5: PaperTable(
        "Number of permutations",
        ("mrr", "hits@10", "hits@20", "hits@40", "hits@80", "hits@160"),
        [
            Row(f"{name} P={count}", {"model": name.lower(), "permutations": count}, {FB: figures})
            for (name, count), figures in _BY_PERMUTATIONS.items()
        ],
        ["The paper gives IntSE 0.354 here, and 0.359 in Tables 3 and 7."],
    ),
    6: PaperTable(
        "Parameters",
        ("parameters",),
        [
            Row("ConvE", {"model": "conve"}, {FB: (4_960_000,)}),
            *(
                Row(f"InteractE P={count}", _interacte(count), {FB: (printed,)})
                for count, printed in enumerate((10_700_000, 18_380_000, 26_070_000, 33_750_000), 1)
            ),
            Row("IntSE", _intse(), {FB: (10_700_000,)}),
        ],
        ["The paper prints three or four digits."],
    ),
    7: PaperTable(
        "Components",
        MAIN,
        [
            Row("sr+sc", _interacte(reshaping="stacked", padding="zero"), {FB: (0.325, 244, 0.501, 0.237)}),
            Row("sr+sc+ca", _intse(reshaping="stacked", padding="zero"), {FB: (0.342, 181, 0.525, 0.251)}),
            Row("cr+sc", _interacte(padding="zero"), {FB: (0.338, 185, 0.519, 0.249)}),
            Row("cr+sc+ca", _intse(padding="zero"), {FB: (0.350, 193, 0.536, 0.262)}),
            Row("cr+cc", _interacte(), {FB: (0.346, 175, 0.532, 0.258)}),
            Row("cr+cc+ca", _intse(), {FB: (0.359, 179, 0.540, 0.267)}),
        ],
        [
            "sr, cr: stacked, checkered reshaping. sc, cc: standard, circular convolution. ca: attention.",
            "The printed sr+sc row is ConvE's published result; ours is the same size as the other rows.",
        ],
    ),
    8: PaperTable(
        "Attention modules",
        MAIN,
        [
            Row("IntSE-SENet", _intse(attention="senet"), {FB: (0.358, 183, 0.538, 0.266)}),
            Row("IntSE-SKNet", _intse(attention="sknet"), {FB: (0.350, 193, 0.527, 0.262)}),
            Row("IntSE-ECANet", _intse(attention="eca"), {FB: (0.346, 223, 0.529, 0.250)}),
            Row("IntSE-ECANet'", _intse(attention="eca-prime"), {FB: (0.355, 184, 0.536, 0.263)}),
        ],
    ),
    9: PaperTable(
        "Gating mechanism",
        MAIN,
        [
            Row("IntSE-SENet", _intse(attention="senet"), {WN: (0.466, 5123, 0.530, 0.434)}),
            Row("IntSE", _intse(), {WN: (0.469, 5007, 0.532, 0.439)}),
        ],
        ["The paper says FB15k-237, but its IntSE row is the WN18RR row of Table 3."],
    ),
}
