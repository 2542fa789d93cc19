"""The order in time of a column of dates."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from intse.errors import IntseError
from intse.graph.graph import Ids
from intse.io.grid import Texts
from intse.io.ids import sorted_ids

# Years, steps or Unix times. A short fraction, such as 03.2024, is more likely a month.
_NUMBER = re.compile(r"-?[0-9]+(\.0)?|[0-9]{5,}\.[0-9]+")
_CLEAR_DAYS = ("%Y %m %d", "%Y %m", "%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%b %Y", "%B %Y")
_DAY_FIRST, _MONTH_FIRST = "%d %m %Y", "%m %d %Y"
_CLOCKS = (" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_ADVICE = "Write dates as 2024-01-31."


def date_ranks(dates: Texts, place: Callable[[int], str]) -> Ids:
    """Each row's rank among the distinct moments, the oldest being 0."""
    texts, (ids,) = sorted_ids([dates])

    def refuse(faulty: np.ndarray, cause: str) -> IntseError:
        row = int(faulty[ids].argmax())
        return IntseError(f"{place(row)}: {texts[ids[row]]!r:.60} {cause}. {_ADVICE}")

    texts = [text.strip() for text in texts]
    # Eight digits may be 31012024, which does not sort as a number.
    if all(map(_NUMBER.fullmatch, texts)) and not all(len(text) == 8 for text in texts):
        moments = np.array(texts, float)
    else:
        day_first, month_first = np.array([_readings(text) for text in texts]).T
        if (unreadable := np.isnan(day_first) & np.isnan(month_first)).any():
            raise refuse(unreadable, "is not a date with a four-digit year")
        # One date such as 31/01/2024 settles the order for the whole column.
        moments = month_first if np.isnan(day_first).any() else day_first
        if np.isnan(moments).any():
            raise refuse(np.isnan(moments), "has the day first, but other dates have the month first")
        if not np.isnan(day_first + month_first).any() and (day_first != month_first).any():
            raise refuse(day_first != month_first, "could have the day or the month first")
    return np.unique(moments, return_inverse=True)[1][ids]


def _readings(text: str) -> tuple[float, float]:
    """Seconds since 1970 if days come before months, and if after. NaN where that gives no date."""
    with suppress(ValueError):
        return (_seconds(datetime.fromisoformat(text)),) * 2
    words = re.sub(r"[-/.,\s]+", " ", text)
    if not np.isnan(clear := _parse(words, _CLEAR_DAYS)):
        return clear, clear
    return _parse(words, (_DAY_FIRST,)), _parse(words, (_MONTH_FIRST,))


def _parse(words: str, days: tuple[str, ...]) -> float:
    for day in days:
        for clock in _CLOCKS if ":" in words else ("",):
            with suppress(ValueError):
                return _seconds(datetime.strptime(words, day + clock))
    return np.nan


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
