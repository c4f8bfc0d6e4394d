"""Numbers as people write them: 1,234.5 and 1.234,5 and 1 234,5, with a currency or a percent sign."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from .spellings import Readings, by_shape, proofs

_CURRENCY = (
    r"(?:[A-Z]{0,2}\$|[¢£¤¥฿\u20a0-\u20c0円元]|kr\.?|zł|Kč|Rs\.?|Rp|"
    r"USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|KRW|AED)"
)
_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_MINUS = "-\N{MINUS SIGN}\N{EN DASH}"

# These match shapes, in which every digit is 1.
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[{_MINUS}+])?(?:{_CURRENCY}\s*(?:(?P<inner>[{_MINUS}])|(?P<opened>\())?)?"
    rf"(?P<digits>[1.,][1.,{_SPACERS}]{{0,400}}?)(?:[eE](?P<exponent>[-+]?1{{1,4}}))?"
    rf"(?P<after>-)?\s?(?:{_CURRENCY}|(?P<percent>%))?(?(open)\))(?(opened)\))"
)
_ACCOUNTANTS_ZERO = re.compile(rf"{_CURRENCY}\s*-|-\s*{_CURRENCY}")
_PLAIN = {mark: re.compile(rf"1+(?:[{mark}]1*)?|[{mark}]1+") for mark in ".,"}
_GROUPED = {
    ".": re.compile(rf"(?:11?1?(?P<gap>[,{_SPACERS}])(?:111(?P=gap))*|11?,(?:11,)+)111(?:\.1*)?"),  # or lakhs
    ",": re.compile(rf"11?1?(?P<gap>[.{_SPACERS}])(?:111(?P=gap))*111(?:,1*)?"),
}


def readings(cells: Sequence[str]) -> Readings:
    """The value of each cell, which has no spaces around it, under each decimal mark."""
    found = {mark: np.full(len(cells), np.nan) for mark in ".,"}
    for parts, places, characters in by_shape(cells, _parse):
        for mark, values in found.items():
            if parts.re is _ACCOUNTANTS_ZERO:
                values[places] = 0
            elif _PLAIN[mark].fullmatch(parts["digits"]):
                values[places] = _values(parts, characters, mark)
            elif _GROUPED[mark].fullmatch(parts["digits"]):
                grouped = characters[:, parts.start("digits")] != ord("0")  # 0,125 is never 125
                values[places[grouped]] = _values(parts, characters[grouped], mark)
    return found


def proven_mark(cells: Iterable[str]) -> str:
    """The decimal mark of the cells that can be read only one way, or "" if there are none or they differ."""
    marks = proofs(readings([cell.strip() for cell in cells if "." in cell or "," in cell]))
    return next(iter(marks)) if len(marks) == 1 else ""


def _parse(shape: str) -> re.Match[str] | None:
    if parts := _DRESSED.fullmatch(shape):
        return parts if sum(map(bool, parts.group("open", "opened", "sign", "inner", "after"))) <= 1 else None
    return _ACCOUNTANTS_ZERO.fullmatch(shape)


def _values(parts: re.Match[str], characters: np.ndarray, mark: str) -> np.ndarray:
    """Spell the numbers as C does, so that they round as plain ones do."""
    kept = [at for at in range(*parts.span("digits")) if parts.string[at] in ("1", mark)]
    if parts["exponent"]:
        kept += range(parts.start("exponent") - 1, parts.end("exponent"))
    text = characters[:, kept].astype(np.uint8)
    text[text == ord(",")] = ord(".")
    spelt = np.ascontiguousarray(text).view(f"S{len(kept)}")[:, 0]
    shifted = parts["percent"] and not parts["exponent"]
    with np.errstate(over="ignore"):
        values = (np.char.add(spelt, b"e-2") if shifted else spelt).astype(np.float64)
    if parts["percent"] and not shifted:
        values /= 100
    negative = parts["sign"] != "+" and any(parts.group("open", "opened", "sign", "inner", "after"))
    return -values if negative else values
