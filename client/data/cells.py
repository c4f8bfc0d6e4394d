"""The words that mean "empty", "yes" and "no"."""

MISSING = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "?", ".", "-", "--"]
) | {"#na", "n.a", "-nan", "(null)", "..", "\N{EN DASH}", "\N{EM DASH}"}
BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], 0.0),
}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def shown(cell: str) -> str:
    """A cell, short enough for an error message."""
    return repr(cell if len(cell) <= 40 else f"{cell[:40]}...")
