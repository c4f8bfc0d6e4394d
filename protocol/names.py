"""When two spellings are one name."""

import unicodedata


def class_key(name: str) -> str:
    """What is left of a class, category or column name without letter case and spare spaces."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def column_key(name: str) -> str:
    """`Customer ID` and `customer_id` are one column."""
    return class_key(name.replace("_", " ")) or name.strip()
