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
from .page.live import PATH, OperatorPage
from .progress import Progress, conclusion
from .run_folder import RunFolder


def serve(
    job_file: JobFile,
    home: str | Path,
    out: str | Path,
    listen: Address | None = None,
    certificate: Pair | None = None,
    routes: Callable[[ServerHome, RunFolder], Sequence[Route]] = lambda *_: (),
    quiet: bool = False,
) -> RunFolder:
    """Run the job to its end, or resume the run that `out` holds. `routes` gives the pages to serve."""
    own = ServerHome(home)
    with (
        Progress(quiet) as progress,
        RunFolder(out, job_file, resume=True, say=progress.say, watch=progress.watch) as folder,
    ):
        app = None if folder.finished else server_app(job_file, folder)
        operator, say = OperatorPage(own.operator_token, folder), folder.say
        pages = [operator, *routes(own, folder)]
        with (
            LinkGrid(own, listen, routes=pages, certificate=certificate, streaming=True, say=say) as grid,
            operator.showing(grid),
        ):
            if app is None:
                say(f"The run in {folder.path} has already finished. Telling any device that still waits.")
                grid.dismiss(reason="The job has already finished.", awaited=own.devices())
            else:
                say(f"Listening on {grid.address}, for devices that were invited to {own.address}.")
                progress.say(f"Watch it at https://{own.address}{PATH}, with the token in {own.token_file}.")
                app(grid, grid.context())
                say(conclusion(folder.result, folder.path))
                grid.dismiss(awaited=grid.names(connected=False).values())
    return folder
