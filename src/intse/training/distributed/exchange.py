"""What passes between processes. Each owns one range of the entity table's rows."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, distributed

from intse.training.distributed.world import connected


def shares(count: int) -> list[slice]:
    """Each process's even part of so many items."""
    size = distributed.get_world_size()
    return [slice(*ends) for ends in pairwise(count * process // size for process in range(size + 1))]


def own_share(count: int) -> slice:
    return shares(count)[distributed.get_rank()]


def add_up(tensors: Sequence[Tensor]) -> None:
    """Replace each by its sum over the processes, in one message."""
    flat = torch.cat([tensor.flatten() for tensor in tensors])
    with connected():
        distributed.all_reduce(flat)
    for tensor, total in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(total.view(tensor.shape))


def swap(rows: Tensor, sent: list[int], received: list[int]) -> Tensor:
    """Send so many of the rows to each process in turn, and take so many from each."""
    taken = rows.new_empty(sum(received), *rows.shape[1:])
    with connected():
        distributed.all_to_all_single(taken, rows, received, sent)
    return taken


def gather(own: Tensor, count: int) -> Tensor:
    """In the first process, every process's rows, in the host's memory."""
    with connected():
        if distributed.get_rank():
            distributed.send(own.cpu(), 0)
            return own
        whole = torch.empty(count, *own.shape[1:], dtype=own.dtype)
        whole[: len(own)] = own
        for process, rows in list(enumerate(shares(count)))[1:]:
            distributed.recv(whole[rows], process)
    return whole


def hand_out(whole: Tensor | None, own: Tensor, *, by_rows: bool) -> None:
    """Fill `own` from the first process's `whole`: with this process's rows, or with all of it."""
    with connected():
        if whole is None:
            received = torch.empty_like(own, device="cpu")
            distributed.recv(received, 0)
            own.copy_(received)
            return
        pieces = (
            [whole[rows] for rows in shares(len(whole))]
            if by_rows
            else [whole] * distributed.get_world_size()
        )
        own.copy_(pieces[0])
        for process, piece in enumerate(pieces[1:], 1):
            distributed.send(piece, process)
