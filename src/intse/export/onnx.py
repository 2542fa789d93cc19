"""The network as ONNX: from (batch,) entity and relation ids to (batch, entities) scores."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from intse.errors import import_extra
from intse.models import Model
from intse.models.parts.convolution import Convolution, padding_matrix

_INPUTS = ("entities", "relations")
_CHATTY_LOGGERS = ("torch.onnx", "onnxscript", "onnx_ir")


def write_scorer(model: Model, path: Path) -> None:
    """Weights beyond ONNX's limit of 2 GB go into a second file beside `path`."""
    import_extra("onnxscript", "onnx")
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    model = copy.deepcopy(model).cpu()
    for name, module in list(model.named_modules()):
        if isinstance(module, Convolution):
            model.set_submodule(name, _PlainConvolution(module).eval())
    # Tracing takes sizes 0 and 1 for constants, and one tensor given twice for a single input.
    example = tuple(torch.zeros(2, dtype=torch.int64) for _ in _INPUTS)
    with torch.no_grad(), _quiet():
        # Only strict tracing keeps `len(batch)` symbolic.
        traced = torch.export.export(
            model, example, dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}] * len(_INPUTS), strict=True
        )
        program = torch.onnx.export(traced, input_names=_INPUTS, output_names=["scores"], verbose=False)
    assert program is not None
    graph = program.model.graph
    for value in (*graph.inputs, *graph.outputs):
        assert value.shape is not None
        value.shape = value.shape.copy()
        value.shape[0] = "batch"
    ClearMetadataAndDocStringPass()(program.model)  # its stack traces hold this machine's paths
    program.save(path)


class _PlainConvolution(nn.Module):
    """The same result as one operation. Tracing would unroll the original's loop over rows, which is slow."""

    def __init__(self, original: Convolution) -> None:
        super().__init__()
        self.filters, self.norm = original.filters, original.norm
        kernel = self.filters.shape[-1]
        self.rows, self.columns = (padding_matrix(size, kernel, original.padding) for size in original.grid)

    def forward(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        count = boards.shape[0]
        padded = self.rows @ boards.permute(3, 0, 1, 2) @ self.columns.T  # (batch, board, height, width)
        maps = self.norm(F.conv2d(padded, self.filters.repeat(count, 1, 1, 1), groups=count)).relu()
        return maps.permute(2, 3, 1, 0).contiguous(), maps.mean((2, 3)).T


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter remarks on its own internals, which a user can do nothing about."""
    levels = {logger: logger.level for logger in map(logging.getLogger, _CHATTY_LOGGERS)}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
