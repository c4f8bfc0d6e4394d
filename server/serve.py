"""Run a job for real devices, over the link."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..protocol.invite import Address
from .app import server_app
from .home import ServerHome
from .job_file import JobFile
from .link.grid import LinkGrid
from .link.pages import Route
from .link.tls import Pair
from .run_folder import RunFolder


def serve(
    job_file: JobFile,
    home: str | Path,
    out: str | Path,
    listen: Address | None = None,
    certificate: Pair | None = None,
    routes: Callable[[ServerHome, RunFolder], Sequence[Route]] = lambda *_: (),
    say: Callable[[str], None] = print,
) -> RunFolder:
    """Run the job to its end, or resume the run that `out` holds. `routes` gives the pages to serve."""
    own = ServerHome(home)
    with RunFolder(out, job_file, resume=True, say=say) as folder:
        app = None if folder.finished else server_app(job_file, folder)
        pages = routes(own, folder)
        with LinkGrid(own, listen, routes=pages, certificate=certificate, streaming=True, say=say) as grid:
            if app is None:
                say(f"The run in {folder.path} has already finished. Telling any device that still waits.")
                grid.dismiss(reason="The job has already finished.", awaited=own.devices())
                return folder
            say(f"Listening on {grid.address}, for devices that were invited to {own.address}.")
            app(grid, grid.context())
            say(f"The job has finished. The results are in {folder.path}.")
            grid.dismiss(awaited=grid.names(connected=False).values())
        return folder
