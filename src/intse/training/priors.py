"""What the shape of the training facts tells a model before it learns anything."""

import numpy as np
import torch

from intse.graph.graph import Facts
from intse.graph.twins import Twins
from intse.models import Model

_START_SIZE = 0.1


def mirror_images(facts: Facts, entity_count: int, relation_count: int, least_share: float) -> Facts:
    """The facts implied by relations that are symmetric, or inverses, in this share of their facts."""
    twins = Twins(facts, entity_count, relation_count).relations
    kept = twins.inverted & (twins.shares >= least_share)
    images = [facts[:0]]
    for first, second in zip(twins.first[kept], twins.second[kept], strict=True):
        for source, target in {(first, second), (second, first)}:
            images.append(facts[facts[:, 1] == source, ::-1])
            images[-1][:, 1] = target
    return np.concatenate(images)


@torch.no_grad()
def start_near_neighbours(model: Model, facts: Facts, hops: int) -> None:
    """Average random embeddings over the graph, so that entities a few steps apart start out alike."""
    from scipy import sparse

    count, weight = model.entity_count, model.entities.weight
    links = sparse.coo_array((np.ones(len(facts), np.float32), (facts[:, 0], facts[:, 2])), (count, count))
    links = (links + links.T + sparse.eye_array(count, dtype=np.float32)).sign()
    balance = sparse.diags_array(links.sum(1) ** -0.5)
    links = (balance @ links @ balance).tocsr()
    vectors = weight.numpy()
    for _ in range(hops):
        vectors = links @ vectors
    # An entity in no training fact would only add noise to every ranking.
    is_linked = torch.from_numpy(np.bincount(facts[:, ::2].ravel(), minlength=count) > 0)
    size = _START_SIZE * weight.shape[1] ** 0.5 * is_linked[:, None]
    weight.copy_(torch.nn.functional.normalize(torch.from_numpy(vectors)) * size)
