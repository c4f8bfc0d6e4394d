"""When two pieces of text mean the same, and the words that mean "empty", "yes" and "no"."""

import unicodedata

MISSING = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "?", ".", "-", "--"]
) | {"\N{EN DASH}", "\N{EM DASH}"}
BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], 0.0),
}


def class_key(name: str) -> str:
    """What is left of a class, category or column name without letter case and spare spaces."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def column_key(name: str) -> str:
    """`Customer ID` and `customer_id` are one column."""
    return class_key(name.replace("_", " ")) or name.strip()


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def shown(cell: str) -> str:
    """A cell, short enough for an error message."""
    return repr(cell if len(cell) <= 40 else f"{cell[:40]}...")
