"""What the texts of a fact's two ends say of each other."""

import numpy as np
import torch

from intse.graph.graph import Ids
from intse.models.texts import NAME_WORDS, TextTable
from intse.rules.arrays import Floats, blocks

_PAIRS_AT_ONCE = 512  # their vectors stay in cache


def similarities(texts: TextTable, ones: Ids, others: Ids) -> Floats:
    """The cosine of each pair's texts."""
    pairs = torch.from_numpy(np.stack([ones, others])).to(texts.vectors.device)
    cosines = texts.vectors.new_empty(len(ones))
    for block in blocks(len(ones), _PAIRS_AT_ONCE if cosines.is_cpu else len(ones) + 1):
        first, second = (texts.vectors.index_select(0, ids) for ids in pairs[:, block])
        cosines[block] = first.mul_(second).sum(1)
    return cosines.cpu().numpy()


def naming(texts: TextTable, entities: Ids, others: Ids) -> dict[str, Floats]:
    """How each entity's name turns up in the other's name, and in the rest of the other's text."""
    names = np.ascontiguousarray(texts.words[entities, :NAME_WORDS].T)
    words = np.ascontiguousarray(texts.words[others].T)  # (words, pairs), so that loops run along the pairs
    lengths = (names != 0).sum(0)
    matches = np.where(names, names, -1)[:, None] == words
    in_name, in_text = matches[:, :NAME_WORDS].any(1).sum(0), matches[:, NAME_WORDS:].any(1).sum(0)
    places = matches[:, NAME_WORDS:].any(0).argmax(0)
    is_named = (in_text == lengths) & (lengths > 0)
    return {
        "name_length": lengths,
        "name_in_name": in_name / np.maximum(lengths, 1),
        "name_in_text": in_text / np.maximum(lengths, 1),
        "is_named": is_named,
        "is_named_early": is_named / np.sqrt(1 + places),  # a definition starts with the wider kind
    }
