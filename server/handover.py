"""The final model, for devices that were away when a cluster job ended."""

from collections.abc import Iterable

from ..protocol.admission import LONGEST_BACK_OFF
from ..protocol.cluster.job import ClusterJob
from ..protocol.cluster.messages import Trained
from ..protocol.cluster.trained import DESCRIPTION, MODEL
from ..protocol.messages import Done, Stop
from ..strategies.fleet import Fleet, listed
from .link.grid import LinkGrid
from .run_folder import RunFolder


def hand_over(grid: LinkGrid, job: ClusterJob, folder: RunFolder, awaited: Iterable[str] = ()) -> None:
    """Serve those still on the link, and those `awaited`, that turn up within one back-off.

    A device is sent home only with the model. Any other keeps dialling, so a later start can serve it.
    """
    trained = Trained((folder.path / MODEL).read_bytes(), (folder.path / DESCRIPTION).read_bytes())
    fleet, expected, served = Fleet(grid, job, folder), set(awaited), set[str]()

    def unserved() -> set[str]:
        return {*grid.names().values(), *grid.names(connected=False).values()} - served

    def serve_newcomers() -> str | None:
        replies = fleet.ask(dict.fromkeys(fleet.greet(), trained), Done)
        if names := [name for name, reply in replies.items() if isinstance(reply, Done)]:
            fleet.ask(dict.fromkeys(names, Stop(0, "The job has already finished.")), Done)
            folder.say(f"The final model has been given to {listed(names)}.")
            served.update(names)
        return listed(unserved() | expected - served)

    fleet.wait(serve_newcomers, LONGEST_BACK_OFF + 1)
    if lacking := listed(unserved()):
        folder.say(f"The final model has not reached {lacking}. The same command hands it over later.")
