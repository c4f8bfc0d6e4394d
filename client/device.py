"""A device: a message in, a reply out.

`Hello` seats it in an attempt, with fresh keys and the role that the job calls for. Every later message
of that attempt goes to the role, and those of any other attempt are answered with `Stranger`.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from ..protocol import codec, messages
from ..protocol.errors import InputError, ProtocolError, SharedInputError, UmbelError
from ..protocol.job import parse_job
from ..protocol.keys import Keyring
from ..protocol.messages import Done, Fields, Hello, Ready, Refusal, Stop, Stranger
from .seat import Profile, Role, Seat, Source, Store

_ROLES = {"cluster": (".cluster.member", "Member"), "vertical": (".vertical.party", "Party")}


@dataclass(frozen=True)
class _Session:
    attempt: bytes
    hello: Hello
    key: bytes


@dataclass(frozen=True)
class _Dump:
    session: _Session
    role: bytes


class Device:
    """`ended` is set when the device has no more to do: it is the exit status and what to tell its owner."""

    def __init__(
        self, profile: Profile, source: Source, store: Store, report: Callable[[str], None] = lambda _: None
    ) -> None:
        self.profile, self.source, self.store, self.report = profile, source, store, report
        self.ended: Stop | None = None
        self.role: Role | None = None
        self._session: _Session | None = None

    def handle(self, request: Fields) -> dict[str, Any]:
        attempt = request.get("attempt")
        attempt = attempt if isinstance(attempt, bytes) else b""
        try:
            reply = self._answer(request, attempt)
        except InputError as error:
            self.ended = Stop(error.exit_status, str(error))
            reply = Refusal(self._shareable(error), users_fault=True)
        except UmbelError as error:
            self.report(str(error))
            reply = Refusal(str(error), users_fault=False)
        return messages.encode(reply, attempt)

    def dump(self) -> bytes:
        """The state between two messages, for runtimes that keep no process. It holds session secrets."""
        return codec.pack(_Dump(self._session, self.role.dump())) if self._session and self.role else b""

    def restore(self, dump: bytes) -> None:
        if dump:
            state = codec.unpack(_Dump, dump)
            self._sit(state.session, state.role)

    def _answer(self, fields: Fields, attempt: bytes) -> Any:
        seated = self._session is not None and self._session.attempt == attempt
        if fields.get("kind") == "stop":
            self.ended = messages.decode(fields)
            return Done()
        if fields.get("kind") == "hello":
            if not seated:
                self._sit(_Session(attempt, messages.decode(fields), os.urandom(32)), None)
            return Ready(self._keyring.card)
        if not seated or self.role is None:
            return Stranger()
        return self.role.handle(messages.decode(fields))

    def _sit(self, session: _Session, state: bytes | None) -> None:
        hello, profile = session.hello, self.profile
        messages.check_versions(hello.version, messages.VERSION)
        try:
            job = parse_job(hello.job)
        except InputError as error:
            raise ProtocolError(f"The server's job is not valid here. {error}") from error
        keyring = Keyring(
            profile.name, profile.lasting_key, session.key, profile.fleet_secret, session.attempt
        )
        module, name = _ROLES[job.strategy]
        seat = Seat(profile, self.source, self.store, hello.run, job, keyring, self.report)
        self.role = getattr(import_module(module, __package__), name)(seat, state)
        self._session, self._keyring = session, keyring

    def _shareable(self, error: InputError) -> str:
        """Messages about a file quote its cells, so they stay on the device."""
        if isinstance(error, SharedInputError) or self.profile.simulation_seed is not None:
            return str(error)
        return "Its data do not fit the job. The device has told its owner why."
