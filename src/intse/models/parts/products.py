"""Matrix products on the faster of PyTorch's two CPU libraries.

PyTorch sends float32 products to MKL, which on AVX-512 processors can take twice as long as oneDNN.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

_HAS_ONEDNN = torch.backends.mkldnn.is_available()
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
# oneDNN builds a kernel for each new shape, which a small product does not repay.
_LEAST_ROWS, _LEAST_WORK = 32, 2**22
_LARGE_TABLE = 2**21  # values; on any processor, MKL multiplies them at half the speed or less


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if _suits_onednn(inputs, weight.T):
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return F.linear(inputs, weight, bias)


def product(left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
    """Of two matrices, or of two equally long stacks of them."""
    if not _suits_onednn(left, right):
        return torch.matmul(left, right, out=out)
    if left.dim() == 2:
        return linear(left, right.T) if out is None else out.copy_(linear(left, right.T))
    out = left.new_empty(*left.shape[:2], right.shape[2]) if out is None else out
    for matrices in zip(left, right, out, strict=True):
        product(*matrices)
    return out


def _suits_onednn(left: Tensor, right: Tensor) -> bool:
    if not _HAS_ONEDNN or torch.compiler.is_exporting() or torch.is_grad_enabled():
        return False
    rows, inner, columns = *left.shape[-2:], right.shape[-1]
    is_plain = left.is_cpu and left.dtype == right.dtype == torch.float32
    repays_a_kernel = min(rows, columns) >= _LEAST_ROWS and rows * inner * columns >= _LEAST_WORK
    return is_plain and (inner * columns >= _LARGE_TABLE or (_HAS_AVX512 and repays_a_kernel))
