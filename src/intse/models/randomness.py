"""Random numbers from a generator of our own: PyTorch's default one is shared with the caller's threads."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

own_generator: ContextVar[torch.Generator | None] = ContextVar("own_generator", default=None)

_TAKE_A_GENERATOR = {
    *(torch.rand, torch.randn, torch.randint, torch.randperm, torch.rand_like, torch.randn_like),
    *(torch.bernoulli, torch.multinomial, torch.normal, Tensor.bernoulli, Tensor.multinomial),
    *(Tensor.uniform_, Tensor.normal_, Tensor.random_, Tensor.bernoulli_, Tensor.exponential_),
}
# These take no generator. Each with the number of last axes that are dropped together.
_DROPOUTS = {F.dropout: 0, F.dropout1d: 1, F.dropout2d: 2, F.dropout3d: 3}


@contextmanager
def drawing_from(generator: torch.Generator, *, redirect: bool = True) -> Iterator[None]:
    """In this thread alone. `redirect` also covers PyTorch's own layers, at some cost an operation."""
    token = own_generator.set(generator)
    try:
        with _Redirection(generator) if redirect else nullcontext():
            yield
    finally:
        own_generator.reset(token)


class _Redirection(TorchFunctionMode):
    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self._generator = generator

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        options = dict(kwargs or {})
        if func in _DROPOUTS and options["training"] and 0 < options["p"] < 1:
            return self._dropped(args[0], options["p"], _DROPOUTS[func])
        is_random = func in _TAKE_A_GENERATOR or "generator" in options  # as `nn.init` passes it on
        if is_random and options.get("generator") is None and self._is_on_our_device(args, options):
            options["generator"] = self._generator
        return func(*args, **options)

    def _is_on_our_device(self, args: Sequence[Any], options: Mapping[str, Any]) -> bool:
        devices = [given.device for given in (*args, *options.values()) if isinstance(given, Tensor)]
        device = torch.device(options.get("device") or next(iter(devices), "cpu"))
        return device.type == self._generator.device.type

    def _dropped(self, values: Tensor, rate: float, joint_axes: int) -> Tensor:
        shape = (*values.shape[: values.dim() - joint_axes], *[1] * joint_axes)
        return values * values.new_empty(shape).bernoulli_(1 - rate, generator=self._generator) / (1 - rate)


class SkippingFills(TorchFunctionMode):
    """Leaves out random fills, so that a new weight's memory is reserved and never touched."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        options = kwargs or {}
        if "generator" in options and func.__name__.endswith("_"):
            return args[0] if args else options["tensor"]
        return func(*args, **options)
