"""Each entity's side information as one row of numbers: its text's vector, its own vector, and its types.

Each of the three has length 1, or is zero where the entity lacks it. A run stores the rows together with the
*scales* that made them, so that later entities get rows that mean the same.
"""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from intse.errors import IntseError
from intse.graph.graph import Arrays, Vocabulary
from intse.models.texts import SIDE_INPUTS, TEXT_CENTRE, WORDS
from intse.side.words import hashed_words

Encode = Callable[[Sequence[str]], NDArray[Any]]

_VECTOR_CENTRE, _VECTOR_SPREAD, _TYPES = "side.vector_centre", "side.vector_spread", "side.types"
_SCALES = (TEXT_CENTRE, _VECTOR_CENTRE, _VECTOR_SPREAD, _TYPES)
_MOST_TYPES = 256
_FEW_TYPES = 8  # an entity's relations already tell so few apart


def side_arrays(
    entities: Vocabulary, vectors: Mapping[str, NDArray[Any]], encode: Encode | None, scales: Arrays
) -> Arrays:
    """What a run stores, by the earlier `scales` if there are any. Empty without side information."""
    texts = [_text_of(entities, label) if encode else "" for label in entities.labels]
    with_text = [row for row, text in enumerate(texts) if text]
    with_vector = [row for row, label in enumerate(entities.labels) if label in vectors]
    encoded = encode([texts[row] for row in with_text]) if encode and with_text else np.empty((0, 0))
    given = np.array([vectors[entities.labels[row]] for row in with_vector], np.float32)
    scales = {name: scales[name] for name in _SCALES if name in scales} or _fitted(encoded, given, entities)

    blocks, words = [], {}
    if TEXT_CENTRE in scales:
        blocks.append(_block("texts' vectors", len(entities), with_text, encoded, scales[TEXT_CENTRE]))
        words = {WORDS: hashed_words(texts)}
    if _VECTOR_CENTRE in scales:
        centre, spread = scales[_VECTOR_CENTRE], scales[_VECTOR_SPREAD]
        blocks.append(_block("vectors", len(entities), with_vector, given, centre, spread))
    if _TYPES in scales:
        blocks.append(_of_types(entities, json.loads(scales[_TYPES].tobytes())))
    return {SIDE_INPUTS: np.hstack(blocks), **words, **scales} if blocks else {}


def kinds_worth_a_map(side: Arrays) -> tuple[str, ...]:
    """Those that may tell the network more than the facts do."""
    has_many_types = _TYPES in side and len(json.loads(side[_TYPES].tobytes())) > _FEW_TYPES
    kinds = {"texts": TEXT_CENTRE in side, "vectors": _VECTOR_CENTRE in side, "types": has_many_types}
    return tuple(kind for kind, is_there in kinds.items() if is_there)


def _text_of(entities: Vocabulary, label: str) -> str:
    name, text = entities.names.get(label, ""), entities.texts.get(label, "")
    if not text or text.casefold().startswith(name.casefold()):
        return text or name
    return f"{name}: {text}"


def _fitted(encoded: NDArray[Any], given: NDArray[Any], entities: Vocabulary) -> Arrays:
    scales = {}
    if len(encoded):
        scales[TEXT_CENTRE] = encoded.mean(0, np.float32)
    if len(given):
        # The range, since by the standard deviation a fingerprint's rarest bits would outweigh the rest.
        spread = np.ptp(given, axis=0)
        scales |= {_VECTOR_CENTRE: given.mean(0), _VECTOR_SPREAD: np.where(spread > 0, spread, 1)}
    if counts := Counter(kind for kinds in entities.types.values() for kind in kinds):
        commonest = sorted(counts, key=lambda kind: (-counts[kind], kind))[:_MOST_TYPES]
        scales[_TYPES] = np.frombuffer(json.dumps(commonest).encode(), np.uint8)
    return scales


def _block(
    what: str, count: int, rows: list[int], values: NDArray[Any], centre: NDArray[Any], spread: Any = 1
) -> NDArray[np.float16]:
    block = np.zeros((count, len(centre)), np.float16)
    if rows:
        if values.shape[1] != len(centre):
            raise IntseError(
                f"The run's {what} have {len(centre)} numbers, and these have {values.shape[1]}."
            )
        block[rows] = _normalised((values - centre) / spread)
    return block


def _of_types(entities: Vocabulary, names: list[str]) -> NDArray[np.float16]:
    columns = {name.casefold(): column for column, name in enumerate(names)}
    block = np.zeros((len(entities), len(names)), np.float16)
    for row, label in enumerate(entities.labels):
        if own := [
            columns[kind] for kind in map(str.casefold, entities.types.get(label, ())) if kind in columns
        ]:
            block[row, own] = len(own) ** -0.5
    return block


def _normalised(rows: NDArray[Any]) -> NDArray[Any]:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
