"""Drawing batches. Each is a function of the seed and its step alone, so resuming needs no state."""

from intse.training.batches.epochs import Batches, BatchMaker
from intse.training.batches.sampled import SampledBatches
from intse.training.batches.shared import FactBatches, QueryBatches

__all__ = ["REGIMES", "BatchMaker", "FactBatches", "QueryBatches", "SampledBatches"]

REGIMES: dict[str, type[Batches]] = {"1-n": QueryBatches, "1-vs-all": FactBatches, "sampled": SampledBatches}
