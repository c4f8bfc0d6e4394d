"""Numbers as people write them: 1,234.5 and 1.234,5 and 1 234,5, with a currency or a percent sign."""

import re
from collections.abc import Iterable

_CURRENCY = "[$€£¥₹]"
_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+]?)(?:{_CURRENCY}\s?(?P<inner>-?))?"
    rf"(?P<digits>[0-9.,][0-9.,{_SPACERS}]{{0,400}}?)(?P<exponent>[eE][-+]?[0-9]{{1,4}})?"
    rf"(?P<after>-?)\s?(?:{_CURRENCY}|(?P<percent>%))?(?(open)\))"
)


def _digits(mark: str, grouping: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}([{grouping}{_SPACERS}])\d{{3}}(?:\1\d{{3}})*"
    lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}|" if grouping == "," else ""
    return re.compile(rf"(?:\d+|{lakhs}{thousands})(?:[{mark}]\d*)?|[{mark}]\d+")


_DIGITS = {".": _digits(".", ","), ",": _digits(",", ".")}
_BARE = {
    ".": str.maketrans("", "", f",{_SPACERS}"),
    ",": str.maketrans(",", ".", f".{_SPACERS}"),
}


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a number. Empty for a word."""
    parts = _DRESSED.fullmatch(cell.strip().replace("\N{MINUS SIGN}", "-"))
    if not parts:
        return {}
    digits = parts["digits"]
    signs = [sign for sign in parts.group("open", "sign", "inner", "after") if sign]
    if len(signs) > 1:
        return {}
    sign = "-" if signs and signs != ["+"] else ""
    exponent = int((parts["exponent"] or "e0")[1:]) - (2 if parts["percent"] else 0)
    return {
        mark: float(f"{sign}{digits.translate(_BARE[mark])}e{exponent}")
        for mark, pattern in _DIGITS.items()
        if pattern.fullmatch(digits)
    }


def proven_mark(cells: Iterable[str]) -> str:
    """The decimal mark of the first cell that can be read only one way, or "" if there is none."""
    for cell in cells:
        if ("." in cell or "," in cell) and len(found := readings(cell)) == 1:
            return next(iter(found))
    return ""
