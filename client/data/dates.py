"""Dates in their common spellings, as days since 1970."""

import re
from datetime import date

DAY_FIRST, MONTH_FIRST = "day first", "month first"

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:\.\d+)?))?"
    r"\s?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_EITHER_ORDER = re.compile(rf"(?P<day>\d\d?)(?P<gap>[-/.]) ?(?P<month>\d\d?)(?P=gap) ?{_YEAR}{_TIME}")
_ONE_ORDER = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?|[a-z]{{3}})[-/.](?P<day>\d\d?){_TIME}",
        rf"{_WEEKDAY}{_DAY}\.?[-/ ]?(?P<month>[a-z]{{3,9}})\.?,?[-/ ]?{_YEAR}{_TIME}",
        rf"{_WEEKDAY}(?P<month>[a-z]{{3,9}})\.?[- ]{_DAY},?[- ]{_YEAR}{_TIME}",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
        r"(?P<month>[a-z]{3,9})[- ](?P<year>\d{4})",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    )
]
_EPOCH = date(1970, 1, 1).toordinal()


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each order of day and month that makes it a date. Empty if none does."""
    cell = cell.strip().lower()
    if match := _EITHER_ORDER.fullmatch(cell):
        parts = match.groupdict()
        if parts["gap"] == "." and len(parts["year"]) == 2 and len(parts["day"] + parts["month"]) < 4:
            return {}  # 1.2.10 is a version
        swapped = {**parts, "day": parts["month"], "month": parts["day"]}
        found = {DAY_FIRST: _days(parts), MONTH_FIRST: _days(swapped)}
        return {order: days for order, days in found.items() if days is not None}
    for pattern in _ONE_ORDER:
        if (match := pattern.fullmatch(cell)) and (days := _days(match.groupdict())) is not None:
            return {DAY_FIRST: days, MONTH_FIRST: days}
    return {}


def customary_order(cell: str) -> str:
    """Where dates are written with dots, the day comes first."""
    match = _EITHER_ORDER.fullmatch(cell.strip().lower())
    return DAY_FIRST if match and match["gap"] == "." else ""


def _days(parts: dict[str, str]) -> float | None:
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900  # as POSIX does
    try:
        day = date(year, _MONTHS.get(parts["month"]) or int(parts["month"]), int(parts.get("day", 1)))
    except ValueError:
        return None
    return day.toordinal() - _EPOCH + (_seconds(parts) / 86_400 if parts.get("hour") else 0.0)


def _seconds(parts: dict[str, str]) -> float:
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    minutes = hour * 60 + int(parts["minute"])
    if zone := parts["zone"]:
        minutes -= int(zone) * 60 + int(zone[0] + (parts["zone_minute"] or "0"))
    return minutes * 60 + float(parts["second"] or 0)
