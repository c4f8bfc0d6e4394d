"""The settings of a vertical job."""

from dataclasses import dataclass
from typing import Literal

from ..settings import setting


@dataclass(frozen=True, kw_only=True)
class VerticalJob:
    strategy: Literal["vertical"] = setting("Which strategy runs.", "vertical")
    parties: list[str] = setting("The names that the parties join with.")
    round_timeout: float = setting("Seconds to wait for a party's answer.", 60.0, above=0, most=86_400)
    seed: int = setting("Makes a simulation repeatable.", 0, least=0, below=2**63)
