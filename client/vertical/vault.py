"""What a party keeps in its store, under `vertical/`.

latest               the id of the last run that finished
RUN/setup            its transform, the plan, and which rows were held out
RUN/checkpoint-0, 1  its shares after the last two epochs
RUN/model            its shares of the finished model
"""

import hashlib
from dataclasses import dataclass
from typing import Any, TypeVar

import msgpack
import numpy as np
from numpy.typing import NDArray

from ...protocol import codec
from ...protocol.errors import SharedInputError, check_format
from ...protocol.vertical.plan import Plan
from ...protocol.vertical.ring import Ring
from ..seat import Store
from .labels import Labels
from .whitening import Whitening

FORMAT = 1
LATEST = "vertical/latest"

T = TypeVar("T")
Shares = dict[str, Ring]  # by the names of `block_name` and `layer_name`


def block_name(owner: str) -> str:
    return f"block/{owner}"


def layer_name(layer: int) -> str:
    return f"layer/{layer}"


@dataclass(frozen=True)
class Setup:
    """What a party works out from its table before the first step."""

    fingerprint: bytes  # of the matched ids
    scored: NDArray[np.int64]  # which matched rows the metrics come from
    transform: str
    whitening: Whitening | None
    labels: Labels | None
    plan: Plan | None = None


@dataclass(frozen=True)
class Checkpoint:
    epoch: int
    shares: Shares
    best: Shares | None  # of an earlier epoch, if that one was better


@dataclass(frozen=True)
class Vault:
    store: Store
    run: str

    @classmethod
    def of_model(cls, store: Store, run: str | None) -> "Vault":
        """That of a finished run: the one named, or the latest."""
        run = run or (store.get(LATEST) or b"").decode(errors="replace").strip()
        if not run or store.get(f"vertical/{run}/model") is None:
            raise SharedInputError(
                f"It holds no share of {f'the model {run}' if run else 'a trained model'}. "
                "It must use the home that it trained in."
            )
        return cls(store, run)

    def save_setup(self, setup: Setup) -> None:
        self._put("setup", setup)

    def setup(self) -> Setup:
        return self._get("setup", Setup)

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._put(f"checkpoint-{checkpoint.epoch % 2}", checkpoint)

    def checkpoint(self, epoch: int) -> Checkpoint:
        checkpoint = self._get(f"checkpoint-{epoch % 2}", Checkpoint)
        if checkpoint.epoch != epoch:
            raise SharedInputError(
                f"The run resumes after epoch {epoch}, but its checkpoint is of epoch {checkpoint.epoch}. "
                "Restore its home, or start a new run."
            )
        return checkpoint

    def save_model(self, model: Checkpoint) -> None:
        self._put("model", model)
        self.store.put(LATEST, f"{self.run}\n".encode())

    def model(self) -> Shares:
        return self._get("model", Checkpoint).shares

    def _put(self, name: str, value: Any) -> None:
        body = codec.pack(value)
        content = {"format": FORMAT, "sha256": hashlib.sha256(body).digest(), "body": body}
        self.store.put(f"vertical/{self.run}/{name}", msgpack.packb(content))  # pyright: ignore[reportArgumentType]

    def _get(self, name: str, kind: type[T]) -> T:
        """A share with one flipped bit looks like any other, hence the checksum."""
        path = f"vertical/{self.run}/{name}"
        if (stored := self.store.get(path)) is None:
            raise SharedInputError(f"Its home lacks {path}. It must use the home that it began this run in.")
        try:
            content = msgpack.unpackb(stored)
            check_format(content["format"], FORMAT, path)
            if hashlib.sha256(content["body"]).digest() == content["sha256"]:
                return codec.unpack(kind, content["body"])
        except (ValueError, TypeError, LookupError, msgpack.UnpackException):
            pass
        raise SharedInputError(f"Its file {path} is damaged. Restore it from a backup, or train again.")
