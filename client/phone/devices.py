"""The two devices that a phone is in turn: one that looks at the job, and one that takes part."""

import re
from collections.abc import Callable
from typing import Any

from ...protocol import messages
from ...protocol.cluster.messages import TRAIN
from ...protocol.cluster.trained import DESCRIPTION, MODEL
from ...protocol.errors import SharedInputError
from ...protocol.messages import Done, Fields, Hello, Stop
from ...protocol.model_file import ModelFile
from ..cluster.member import Member
from ..device import Device, _Session
from ..seat import Store

Tell = Callable[[dict[str, Any]], None]  # news for the page

_SCORE = re.compile(r"Round (\d+)/\d+: loss ([^,]+)(?:, accuracy (.+))?")


class _ClusterDevice(Device):
    run = b""

    def _sit(self, session: _Session, state: bytes | None) -> None:
        self._consider(session.hello)
        super()._sit(session, state)

    def _consider(self, hello: Hello) -> None:
        if hello.job.get("strategy") != "cluster":
            raise SharedInputError("Phones join cluster jobs only. This job's parties use `umbel join`.")


class Visitor(_ClusterDevice):
    """Has no data, and ends as soon as it has the model."""

    model: ModelFile | None = None

    def _consider(self, hello: Hello) -> None:
        super()._consider(hello)
        self.run = hello.run

    def _answer(self, fields: Fields, attempt: bytes) -> Any:
        if fields.get("kind") != "setup" or self.role is None:
            return super()._answer(fields, attempt)
        self.model = ModelFile(messages.decode(fields).model, "The server's model")
        self.ended = Stop(0, "The phone has seen the job.")
        return Done()


class Participant(_ClusterDevice):
    """Takes part in the one run that its owner agreed to, and tells the page how it goes."""

    def attend(self, run: bytes, tell: Tell) -> None:
        self.run, self._tell, self.report = run, tell, self._report

    def _consider(self, hello: Hello) -> None:
        super()._consider(hello)
        if hello.run != self.run:
            raise SharedInputError("The server has begun another job than the one that this phone joined.")

    def _answer(self, fields: Fields, attempt: bytes) -> Any:
        reply, kind = super()._answer(fields, attempt), fields.get("kind")
        plan = self.role.state.plan if isinstance(self.role, Member) else None
        if kind in ("plan", "mix") and plan and plan.shape.task == TRAIN:
            self._tell({"round" if kind == "plan" else "centre": plan.shape.round})
        elif kind == "final" and isinstance(reply, Done):
            self._tell({"model": trained_files(self.store)})
        return reply

    def _report(self, line: str) -> None:
        if score := _SCORE.fullmatch(line):
            accuracy = score[3] and float(score[3])
            self._tell({"score": {"round": int(score[1]), "loss": float(score[2]), "accuracy": accuracy}})
        else:
            self._tell({"note": line})


def trained_files(store: Store) -> dict[str, bytes]:
    """The final model of the last job that this phone saw to its end, if any."""
    return {name: content for name in (MODEL, DESCRIPTION) if (content := store.get(name))}
