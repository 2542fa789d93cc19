"""Whether a saved run may go on with the data and settings now given."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from intse.errors import IntseError
from intse.graph.graph import Graph
from intse.settings import LIMITS, Settings
from intse.storage.parts import describe_data
from intse.storage.record import Record
from intse.training.schedule import can_be_extended

log = logging.getLogger("intse")


def resumed_settings(record: Record, graph: Graph, chosen: Mapping[str, Any]) -> Settings:
    """The run's own settings. Only a limit may differ: upwards, where the schedule does not depend on it."""
    before, now = record.data, describe_data(graph)
    if before != now:
        counts = [
            f"{before[name]:,} {name.replace('_', ' ')}, not {now[name]:,}"
            for name in now
            if name != "checksum" and before[name] != now[name]
        ]
        difference = "; ".join(counts) or "as many facts, but different ones"
        raise IntseError(
            f"Cannot resume with other data: the run has {difference}."
            "\nTo carry it over to this data, use --init-from with a new --out."
        )
    settings = record.settings
    changed = {name: value for name, value in chosen.items() if value != getattr(settings, name)}
    changed.pop("checkpoint_seconds", None)  # changes no result
    if settings.side_trial and not settings.side_units:  # the map lost its trial
        changed.pop("side_units", None)
    for name, value in changed.items():
        old = getattr(settings, name)
        if name in LIMITS and can_be_extended(record) and 0 < old < value:
            continue
        hint = "\nIts schedule was fitted to that limit. To train it further, use --init-from."
        message = f"Cannot resume with other settings: the run has {name}={old}, not {value}."
        raise IntseError(message + hint if name in LIMITS else message)
    return replace(settings, **changed)


def check_tables(stored: Graph, given: Graph) -> None:
    """They need not be given again. If they are, and say something new, that would be lost unnoticed."""
    is_known = given.verdicts.false <= stored.verdicts.false | stored.verdicts.accepted
    for old, new in ((stored.entities, given.entities), (stored.relations, given.relations)):
        for table in ("names", "types", "texts"):
            is_known &= getattr(new, table).items() <= getattr(old, table).items()
    is_known &= all(
        np.array_equal(stored.vectors.get(label, ()), row) for label, row in given.vectors.items()
    )
    if not is_known:
        log.warning(
            "The run goes on with the names, types, texts, vectors and false facts that it has stored. "
            "To add to them, use --init-from."
        )
