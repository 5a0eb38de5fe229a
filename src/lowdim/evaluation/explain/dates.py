"""Dates, times of day and durations: as seconds, which can be ranked, and back as text."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import filterfalse, islice
from typing import Any, NamedTuple

import numpy as np

from lowdim.core.errors import InputError
from lowdim.core.types import Array
from lowdim.preprocessing.levels import is_gap, text_of
from lowdim.preprocessing.numbers import is_missing, numbers
from lowdim.preprocessing.options import DecimalMark

_EPOCH, _DAY = datetime(1970, 1, 1), 86_400
_CLOCK = re.compile(r"(?:^|[t ])(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?.*", re.I)
_QUARTER = re.compile(r"q([1-4])$", re.I)
_DIGITS = "%Y%m%d"
_LAYOUTS = [
    *("%Y %m %d", "%Y %m", _DIGITS),
    *(
        f"{day_and_month} {year}"
        for month in ("%m", "%b", "%B")
        for day_and_month in (f"%d {month}", f"{month} %d", month)
        for year in ("%Y", "%y")
    ),
]
_FIRST_SECOND, _LAST_SECOND = 1e8, 4e9  # 1973 to 2096
_LAST_SHORT_YEAR = 50  # a column whose last year is written 51 ends in 1951
_TRIED_DAYS = 400  # distinct ones, among which some day of the month is sure to be over 12
_LEAST_READ = 0.9  # the share of a column's dates that must have one layout
_SHORT_SPAN = 30 * _DAY  # within it, the time of day is worth showing


class _Count(NamedTuple):
    """A way to write a moment as one number."""

    start: float  # the number of 1970's first moment
    per_second: float


_COUNTS = _Count(25_569, 1 / _DAY), *(_Count(0, 1e3**k) for k in range(4))  # spreadsheets'; Unix


def are_timestamps(values: Array) -> bool:
    """Whether numbers that stand for dates are spelled as 20240131 is, or count days or seconds."""
    return _are_spelled(values) or _count_of(values) is not None


def read_dates(cells: list[Any], mark: DecimalMark) -> tuple[Array, Callable[[float], str]]:
    """Each cell in seconds, or NaN, and the function that spells such a number.

    An InputError gives the reason, in a few words, if the dates cannot be put in order.
    """
    some = list(islice(filterfalse(is_missing, cells), _TRIED_DAYS))
    kinds = {kind for kind in set(map(type, cells)) if kind is not type(None)}
    if all(issubclass(kind, timedelta) for kind in kinds):
        return np.array([math.nan if c is None else c.total_seconds() for c in cells]), duration
    if all(issubclass(kind, date) for kind in kinds):
        seconds = np.array([math.nan if cell is None else _seconds(cell) for cell in cells])
    elif count := _count_of(numbers(some, mark)):
        seconds = ((numbers(cells, mark) - count.start) / count.per_second).round(3)
        seconds[~(abs(seconds) < _LAST_SECOND)] = math.nan
    else:
        texts = [text_of(cell).strip() for cell in cells]
        parts = {text: _split(text) for text in dict.fromkeys(texts) if not is_gap(text)}
        days = _read_days(list(dict.fromkeys(day for day, _ in parts.values())))
        known = {text: days[day] + clock for text, (day, clock) in parts.items()}
        seconds = np.array([known.get(text, math.nan) for text in texts])
        if [*days] == [""]:
            return seconds, _clock
    known_seconds = seconds[~np.isnan(seconds)]
    is_timed = np.ptp(known_seconds) < _SHORT_SPAN and (known_seconds % _DAY).any()
    return seconds, _moment if is_timed else _day


def _are_spelled(values: Array) -> bool:
    values = values[~np.isnan(values)]
    return bool(len(values) and ((values > 1900e4) & (values < 2100e4)).all())


def _count_of(values: Array) -> _Count | None:
    """The way of counting time under which all of these numbers are recent, if there is one."""
    for count in _COUNTS if len(values := values[~np.isnan(values)]) else ():
        seconds = (values - count.start) / count.per_second
        if ((seconds > _FIRST_SECOND) & (seconds < _LAST_SECOND)).all():
            return count
    return None


def _seconds(moment: date) -> float:
    """The seconds since 1970, by the clock of the moment's own time zone."""
    seconds = float((moment.toordinal() - _EPOCH.toordinal()) * _DAY)
    if isinstance(moment, datetime):
        seconds += 3600 * moment.hour + 60 * moment.minute + moment.second
        seconds += moment.microsecond / 1e6
    return seconds


def _split(text: str) -> tuple[str, float]:
    """A text's day, and its seconds since midnight."""
    if not (clock := _CLOCK.search(text)):
        return text, 0.0
    hour = int(clock[1]) % 12 + 12 * (clock[4].lower() == "pm") if clock[4] else int(clock[1])
    return text[: clock.start()], 3600 * hour + 60 * int(clock[2]) + float(clock[3] or 0)


def _read_days(days: list[str]) -> dict[str, float]:
    """The seconds at which each day starts, under the one layout that reads the most of them."""
    if days == [""]:
        return {"": 0.0}
    tried = days[:: len(days) // _TRIED_DAYS + 1]
    readings = np.array([[_read_day(day, layout) for day in tried] for layout in _LAYOUTS])
    n_read = (~np.isnan(readings)).sum(axis=1)
    if n_read.max() < min(_LEAST_READ * len(tried), len(tried) - 1) or not n_read.max():
        raise InputError("dates in an unknown layout")
    if len(np.unique(np.nan_to_num(readings[n_read == n_read.max()]), axis=0)) > 1:
        raise InputError("dates whose day and month could be swapped")
    layout = _LAYOUTS[n_read.argmax()]
    seconds = np.array([_read_day(day, layout) for day in days])
    return dict(zip(days, _in_one_century(seconds) if "%y" in layout else seconds, strict=True))


def _in_one_century(seconds: Array) -> Array:
    """Days with two-digit years, moved by whole centuries so that they span the fewest years.

    strptime puts a birth in 68 a century after one in 69.
    """
    days = (seconds // _DAY).astype("timedelta64[D]") + np.datetime64("1970-01-01")
    months = days.astype("datetime64[M]")
    years = 1970 + months.astype(np.int64) // 12
    seen = np.unique(years[~np.isnan(seconds)] % 100)
    last = seen[np.diff(seen, append=seen[0] + 100).argmax()]
    last += 2000 if last <= _LAST_SHORT_YEAR else 1900
    moved = months + 12 * (last - (last - years) % 100 - years)
    return (moved.astype("datetime64[D]") - months) / np.timedelta64(1, "s") + seconds


def _read_day(day: str, layout: str) -> float:
    if layout == _DIGITS and len(day) != len("20240131"):
        return math.nan
    day = _QUARTER.sub(lambda quarter: f" {3 * int(quarter[1]) - 2}", day)
    with suppress(ValueError):
        return _seconds(datetime.strptime(re.sub(r"[-/., ]+", " ", day).strip(), layout))
    return math.nan


def _day(seconds: float) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).date().isoformat()


def _moment(seconds: float) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat(" ", "seconds")


def _clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}" + f":{second:02}" * (second > 0)


def duration(seconds: float) -> str:
    """A length of time as text."""
    size = timedelta(seconds=round(abs(seconds)) if abs(seconds) >= 60 else abs(seconds))
    return "-" * (seconds < 0) + str(size).removesuffix(", 0:00:00")
