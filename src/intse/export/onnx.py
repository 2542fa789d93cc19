"""The network as ONNX: from (batch,) entity and relation ids to (batch, entities) scores."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from intse.errors import import_extra
from intse.models import Model

_INPUTS = ("entities", "relations")
_CHATTY_LOGGERS = ("torch.onnx", "onnxscript", "onnx_ir")


def write_scorer(model: Model, path: Path) -> None:
    """Weights beyond ONNX's limit of 2 GB go into a second file beside `path`."""
    import_extra("onnxscript", "onnx")
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    if model.entities.device.type != "cpu":
        model = copy.deepcopy(model).cpu()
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
