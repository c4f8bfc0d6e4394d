"""One measurement, and the table that shows several."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """Less is better unless `higher` is set. `floor` bounds the ratio to the peer, `limit` Umbel's value."""

    work: str
    umbel: float
    unit: str
    peer: str = ""
    peer_value: float | None = None
    floor: float | None = None
    limit: float | None = None
    higher: bool = False

    @property
    def ratio(self) -> float | None:
        return None if self.peer_value is None or self.higher else self.peer_value / self.umbel

    @property
    def met(self) -> bool:
        if self.floor is not None and (self.ratio or 0) < self.floor:
            return False
        return self.limit is None or (self.umbel >= self.limit if self.higher else self.umbel <= self.limit)

    def cells(self) -> list[str]:
        target = ""
        if self.floor is not None:
            target = f"{number(self.floor)}x"
        elif self.limit is not None:
            target = f"{'at least' if self.higher else 'at most'} {number(self.limit)}"
        return [
            self.work,
            f"{number(self.umbel)} {self.unit}",
            self.peer,
            "" if self.peer_value is None else f"{number(self.peer_value)} {self.unit}",
            "" if self.ratio is None else f"{number(self.ratio)}x",
            target if self.met else f"**missed:** {target}",
        ]


def table(rows: Iterable[Row]) -> str:
    """Markdown, without the columns that no row fills."""
    head = ["Work", "Umbel", "Beside", "Its result", "Ratio", "Target"]
    columns = [column for column in zip(head, *map(Row.cells, rows), strict=True) if any(column[1:])]
    head, *body = zip(*columns, strict=True)
    return markdown(head, body)


def markdown(head: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [head, ["---"] * len(head), *body])


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
