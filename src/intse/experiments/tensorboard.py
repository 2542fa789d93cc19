"""Training curves for TensorBoard."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from intse.errors import import_extra
from intse.progress import Progress, Update


@contextmanager
def logging_to(folder: str | os.PathLike[str], progress: Progress) -> Iterator[Progress]:
    """Passes updates on to `progress`, and writes each one's figures."""
    import_extra("tensorboard", "tensorboard")
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(os.fspath(folder)) as writer:

        def log(update: Update) -> None:
            progress(update)
            figures = {
                "train/loss": update.loss,
                "train/examples_per_second": update.speed,
                "valid/mrr": update.mrr,
            }
            for name, value in figures.items():
                if value is not None:
                    writer.add_scalar(name, value, update.step)

        yield log
