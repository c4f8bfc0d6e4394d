"""The parties of one attempt. A vertical job needs all of them, so one that is missing ends the attempt."""

import math
import os
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from ...protocol.errors import InputError, UmbelError, suggest
from ...protocol.keys import server_secret
from ...protocol.primitives import PrivateKey
from ...protocol.vertical.job import VerticalJob
from ...protocol.vertical.messages import Letters, Move, Turn
from ..fleet import Fleet, Missing

T = TypeVar("T")

_NEAR_SECONDS, _POLLED_SECONDS = 0.005, 1.0


class Interrupted(UmbelError):
    """A party has gone, restarted or lost its place. A new attempt may succeed."""

    def __init__(self, name: str, why: Missing) -> None:
        super().__init__(f"{name} cannot go on: {why.reason[0].lower() + why.reason[1:].rstrip('.')}.")
        self.refused = why.refused


class Parties:
    def __init__(self, fleet: Fleet, job: VerticalJob) -> None:
        """Waits until everyone has answered the greeting."""
        self.names, self._fleet = job.parties, fleet
        fleet.begin_attempt()
        fleet.wait(self._lacking)
        key = PrivateKey(os.urandom(32))
        self.cards, self.server_key = [fleet.cards[name] for name in self.names], key.public
        self.secrets = {card.name: server_secret(key, card.session) for card in self.cards}
        self._serials = dict.fromkeys(self.names, 0)
        self._count, self._quickest = 0, math.inf

    @property
    def overlaps(self) -> bool:
        return self._fleet.overlaps

    @property
    def distant(self) -> bool:
        """Whether there is waiting worth overlapping, judged by the quickest round trip to everyone."""
        return self.overlaps and self._quickest > _NEAR_SECONDS

    @cached_property
    def polled(self) -> bool:
        """It never changes, because later sweeps use what was kept of an earlier one's windows."""
        return not self.overlaps and _POLLED_SECONDS < self._quickest < math.inf

    def next_number(self) -> int:
        """For a sweep or a rebase."""
        self._count += 1
        return self._count

    def ask(self, requests: Mapping[str, Any], expect: type[T]) -> dict[str, T]:
        return self._send(requests, expect)()

    def ask_all(self, request: Any, expect: type[T]) -> dict[str, T]:
        began = time.perf_counter()
        answers = self.ask(dict.fromkeys(self.names, request), expect)
        self._quickest = min(self._quickest, time.perf_counter() - began)
        return answers

    def play(self, turns: Mapping[str, Turn], beside: bool = False) -> Callable[[], dict[str, Move]]:
        """Send turns, and give a function that waits for the moves. Nobody waits on those sent `beside`."""
        for name, turn in turns.items():
            turn.serial = self._serials[name] = self._serials[name] + 1
        collect = self._send(turns, Move, trailing=beside)

        def moves() -> dict[str, Move]:
            replies = collect()
            for name, move in replies.items():
                if move.serial != turns[name].serial:
                    raise Interrupted(name, Missing("its answer belongs to another step"))
            return replies

        return moves

    def deliver(self, posted: Mapping[str, Letters], message: Callable[[Letters], Any]) -> dict[str, Any]:
        """For each party, a message with the letters that the others posted to it."""
        return {
            name: message({sender: letters[name] for sender, letters in posted.items() if name in letters})
            for name in self.names
        }

    def _send(
        self, requests: Mapping[str, Any], expect: type[T], trailing: bool = False
    ) -> Callable[[], dict[str, T]]:
        replies = self._fleet.post(requests, expect, trailing)

        def collect() -> dict[str, T]:
            answers = {}
            for name, answer in replies:
                if isinstance(answer, Missing):
                    raise (
                        InputError(f"{name}: {answer.reason}")
                        if answer.users_fault
                        else Interrupted(name, answer)
                    )
                answers[name] = answer
            return answers

        return collect

    def _lacking(self) -> str | None:
        for name in self._fleet.greet():
            if name not in self.names:
                reason = f"The job has no party {name!r}. {suggest(name, self.names)} Join with that --name."
                self._fleet.dismiss(name, 2, reason)
                self._fleet.journal.say(f"A device was sent away: the job has no party {name!r}.")
        return ", ".join(name for name in self.names if name not in self._fleet.cards) or None
