"""Everything that the page does but its socket, its storage and its looks.

Before its owner has agreed to anything, a phone only looks: it is admitted like any device, takes the job
and the model, and leaves without an answer. So the page can say what the job wants, and check the data.
"""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ...protocol.cluster.job import DEFAULT_MIN_GROUP, ClusterJob
from ...protocol.cluster.trained import class_count
from ...protocol.errors import InputError, check_format
from ...protocol.invite import Invite
from ...protocol.model_file import ModelFile
from ...protocol.wire import Buffer
from ..cluster.member import Member
from ..cluster.rows import label_names, read_examples, rows_for
from ..data import Examples
from ..data.images import geometry
from ..data.labels import named_labels
from ..link.session import Session
from ..seat import Profile, Store
from ..storage import MemorySource
from .devices import Participant, Tell, Visitor, trained_files

FORMAT = 1
MAX_DATA_BYTES = 250_000_000  # of a file, or of photos at the model's size

_HOME = "home.json"
_LEAST_FLAT_SIDE = 20
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # as Pillow makes grey


class Phone:
    """Called in this order: `receive` until the look has ended, `offer`, a `choose_`, `join`, `receive`."""

    def __init__(self, url: str, store: Store, tell: Tell) -> None:
        if files := trained_files(store):
            tell({"earlierModel": files})
        if not url.partition("#")[2]:
            raise InputError("This address holds no invite. Scan the QR code, or open the whole link.")
        self._invite, self._store, self._tell = Invite.parse(url), store, tell
        self.name, self._key = _identity(store)
        self._examples: Examples | None = None
        self._looking, self._visitor = True, Visitor(self._profile(1), MemorySource(None), store)
        self._session = Session.for_device(self._invite, self._visitor)

    def connected(self) -> None:
        self._session.connected()

    def receive(self, message: Buffer) -> dict[str, Any]:
        """What to `send`, the seconds of silence to put up with once admitted, and why it has `ended`."""
        session = self._session
        send = list(session.receive(message))
        return {
            "send": [] if session.ended and self._looking else send,
            "idle": session.welcome.idle if session.admitted and session.welcome else None,
            "ended": asdict(session.ended) if session.ended else None,
        }

    def offer(self) -> dict[str, Any]:
        """What the look found."""
        if self._visitor.model is None:
            raise InputError(self._session.ended.reason if self._session.ended else "No job has arrived.")
        job, model = self._job, self._visitor.model
        self._model, count = model, class_count(model.loss, model.outputs)
        return {
            "name": self.name,
            "run": self._visitor.run.hex(),
            "rounds": job.round_count,
            "devices": job.devices,
            "weights": model.initial.size,
            "label": job.label,
            "shape": list(model.input_shape),
            "classes": job.classes,
            "classCount": count,
            "photo": _photo_size(model) if count and job.features is None else None,
            "group": self._min_group,
            "usualGroup": DEFAULT_MIN_GROUP,
            "maxBytes": MAX_DATA_BYTES,
        }

    def choose_file(self, name: str, content: Buffer) -> dict[str, Any]:
        self._examples, path = None, Path(Path(name).name)  # relative, so that messages give the bare name
        if path.suffix.lower() in (".xls", ".xlsx", ".ods", ".numbers"):
            raise InputError(f"{path} is a spreadsheet. Save it as CSV, and choose that.")
        try:
            path.write_bytes(content)
            return self._choose(read_examples(path, self._job, self._model))
        finally:
            path.unlink(missing_ok=True)

    def choose_photos(self, classes: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Each class has a `name`, and its photos' RGBA `pixels` at the model's size."""
        self._examples, shape = None, self._model.input_shape
        height, width, channels = geometry(Path(), shape)
        if not all(each["name"].strip() for each in classes):
            raise InputError("Give a name to each class that has photos.")
        photos = [np.frombuffer(each["pixels"], np.uint8).reshape(-1, height, width, 4) for each in classes]
        x = np.concatenate([_channels(rgba, channels) for rgba in photos]).reshape(-1, *shape)
        y = named_labels("Your choice", [each["name"] for each in classes]).repeat(list(map(len, photos)))
        return self._choose(Examples("Your choice of photos", x, y))

    def join(self, min_group: int) -> None:
        """`min_group` is what the owner has been shown, and has agreed to."""
        if self._examples is None:
            raise InputError("Choose this phone's data first.")
        device = Participant(self._profile(min_group), MemorySource(self._examples), self._store)
        device.attend(self._visitor.run, self._tell)
        self._looking, self._session = False, Session.for_device(self._invite, device)

    @property
    def _job(self) -> ClusterJob:
        assert isinstance(self._visitor.role, Member)
        return self._visitor.role.seat.job

    @property
    def _min_group(self) -> int:
        return min(DEFAULT_MIN_GROUP, self._job.largest_pod)

    def _profile(self, min_group: int) -> Profile:
        return Profile(self.name, self._key, self._invite.fleet_secret, min_group)

    def _choose(self, examples: Examples) -> dict[str, Any]:
        if not len(examples):
            raise InputError(f"{examples.name} has no rows.")
        rows_for(self._model, examples, self._job.features, self._job.classes)
        self._examples, classified = examples, class_count(self._model.loss, self._model.outputs)
        return {"rows": len(examples), "classes": len(label_names(examples)) if classified else None}


def _identity(store: Store) -> tuple[str, bytes]:
    """The phone's name and lasting key, which are made on its first visit."""
    if (content := store.get(_HOME)) is None:
        facts = {"format": FORMAT, "name": f"phone-{os.urandom(4).hex()}", "key": os.urandom(32).hex()}
        store.put(_HOME, content := json.dumps(facts).encode())
    facts = json.loads(content)
    check_format(facts["format"], FORMAT, "What this browser has kept")
    return facts["name"], bytes.fromhex(facts["key"])


def _photo_size(model: ModelFile) -> dict[str, int] | None:
    """None if the input is more likely a table's row, a sensor's window or tokens."""
    with suppress(InputError):
        height, width, channels = geometry(Path(), model.input_shape)
        if model.input_limit is None and (
            len(model.input_shape) == 3 or min(height, width) >= _LEAST_FLAT_SIDE
        ):
            return {"height": height, "width": width, "channels": channels}
    return None


def _channels(rgba: np.ndarray, count: int) -> np.ndarray:
    if count > 1:
        return rgba[..., :count]
    return np.array([photo[..., :3] @ _LUMA + 0.5 for photo in rgba]).astype(np.uint8)
