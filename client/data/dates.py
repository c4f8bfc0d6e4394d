"""Dates in their common spellings, as days since 1970. A time alone is a fraction of a day."""

import re
from collections.abc import Sequence

import numpy as np

from .spellings import Readings, by_shape

DAY_FIRST, MONTH_FIRST = "day first", "month first"
UNCLEAR_CENTURY = np.inf
"""The reading of a date in the year 55, which is as likely a birth in 1955 as a maturity in 2055."""

_UNCLEAR_YEARS = 40, 68
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}

# These match shapes, in which every digit is 1.
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR = r"(?P<year>1111|11)"
_DAY = r"(?P<day>11?)(?:st|nd|rd|th)?"
_NAME = rf"(?P<name>{'|'.join(_MONTHS)})"
_CLOCK = (
    r"(?P<hour>11?):(?P<minute>11)(?::(?P<second>11)(?:[.,](?P<fraction>1{1,12}))?)?"
    r"\s?(?:(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt)?(?:(?P<side>[-+])(?P<zone>11):?(?P<zone_minute>11)?)?"
)
_TIME = rf"(?:(?:t|,? +| at ){_CLOCK})?"
_EITHER_ORDER, *_ONE_ORDER = (
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<day>11?)(?P<gap>[-/.]) ?(?P<month>11?)(?P=gap) ?{_YEAR}{_TIME}",
        rf"(?P<year>1111)[-/.年] ?(?:(?P<month>11?)|{_NAME})[-/.月] ?(?P<day>11?)[.日]?{_TIME}",
        rf"{_WEEKDAY}{_DAY}\.?[-/ ]?{_NAME}\.?,?[-/ ]?{_YEAR}{_TIME}",
        rf"{_WEEKDAY}{_NAME}\.?[- ] ?{_DAY},?[- ]{_YEAR}{_TIME}",
        r"(?P<year>1111)[-/](?P<month>11)",
        r"(?P<month>11?)/(?P<year>1111)",
        rf"{_NAME}[- ](?P<year>1111)",
        r"(?P<year>1111)(?P<month>11)(?P<day>11)",
        _CLOCK,
    )
)


def readings(cells: Sequence[str]) -> Readings:
    """The value of each cell, which has no spaces around it, under each order of day and month."""
    found = {order: np.full(len(cells), np.nan) for order in (DAY_FIRST, MONTH_FIRST)}
    for parts, places, characters in by_shape(cells, _parse):
        words = {key: text.casefold() for key, text in parts.groupdict().items() if text}
        fields = {key: _number(characters[:, slice(*parts.span(key))]) for key in words if "1" in words[key]}
        time = _time(words, fields) if "hour" in fields else 0.0
        found[DAY_FIRST][places] = found[MONTH_FIRST][places] = _days(words, fields) + time
        if parts.re is _EITHER_ORDER:
            swapped = fields | {"day": fields["month"], "month": fields["day"]}
            found[MONTH_FIRST][places] = _days(words, swapped) + time
    return found


def customary_order(cell: str) -> str:
    """Where dates are written with dots, the day comes first."""
    return DAY_FIRST if re.match(r"\d\d?\.", cell) else ""


def _parse(shape: str) -> re.Match[str] | None:
    if parts := _EITHER_ORDER.fullmatch(shape):
        return None if shape in ("1.1.11", "1.11.11", "11.1.11") else parts  # 1.2.10 is a version
    return next(filter(None, (pattern.fullmatch(shape) for pattern in _ONE_ORDER)), None)


def _number(digits: np.ndarray) -> np.ndarray:
    return (digits.astype(np.int64) - ord("0")) @ 10 ** np.arange(digits.shape[1], dtype=np.int64)[::-1]


def _days(words: dict[str, str], fields: dict[str, np.ndarray]) -> np.ndarray | float:
    if "year" not in fields:
        return 0.0
    year, day = fields["year"], fields.get("day", 1)
    month = fields["month"] if "month" in fields else _MONTHS.get(words["name"], 0)
    unclear = False
    if len(words["year"]) == 2:
        unclear = (_UNCLEAR_YEARS[0] <= year) & (year <= _UNCLEAR_YEARS[1])
        year = year + np.where(year <= _UNCLEAR_YEARS[1], 2000, 1900)
    months = (year - 1970) * 12 + month - 1
    first, following = ((months + later).astype("M8[M]").astype("M8[D]").astype(np.int64) for later in (0, 1))
    real = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    if "day" not in fields:  # 1234-05 is a code
        real &= (year >= 1900) & (year < 2100)
    return np.where(real, np.where(unclear, UNCLEAR_CENTURY, first + day - 1), np.nan)


def _time(words: dict[str, str], fields: dict[str, np.ndarray]) -> np.ndarray:
    hour, minute, second = fields["hour"], fields["minute"], fields.get("second", 0)
    real = (hour <= 24) & (minute < 60) & (second <= 60)
    if "half" in words:
        hour = hour % 12 + 12 * (words["half"] == "p")
    ahead = fields.get("zone", 0) * 60 + fields.get("zone_minute", 0)
    minutes = hour * 60 + minute + (ahead if words.get("side") == "-" else -ahead)
    seconds = minutes * 60 + second + fields.get("fraction", 0) / 10 ** len(words.get("fraction", ""))
    return np.where(real, seconds / 86_400, np.nan)
