"""Run a job for real devices, over the link."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from ..protocol.cluster.job import ClusterJob
from ..protocol.errors import InputError
from ..protocol.invite import Address
from .app import server_app
from .handover import hand_over
from .home import ServerHome
from .job_file import JobFile
from .link.grid import LinkGrid
from .link.pages import Route
from .link.port import check_room_for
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
    own, job = ServerHome(home), job_file.job
    with (
        Progress(quiet) as progress,
        RunFolder(out, job_file, resume=True, say=progress.say, watch=progress.watch) as folder,
    ):
        if folder.finished and not isinstance(job, ClusterJob) and job.task != "train":
            # Ending well would let the parties take the last run's predictions for new ones.
            raise InputError(f"The run in {folder.path} has already finished. Give each one its own --out.")
        check_room_for(job.devices if isinstance(job, ClusterJob) else len(job.parties))
        operator, say = OperatorPage(own.operator_token, folder), folder.say
        pages = [operator, *routes(own, folder)]
        grid = LinkGrid(own, listen, routes=pages, certificate=certificate, streaming=True, say=say)
        with closing(grid), operator.showing(grid):
            if folder.finished:
                say(f"The run in {folder.path} has already finished. A new run needs another --out.")
                awaited = own.devices()
            else:
                app = server_app(job_file, folder)  # devices connect while a model is exported
                say(f"Listening on {grid.address}, for devices that were invited to {own.address}.")
                progress.say(f"Watch it at https://{own.address}{PATH}, with the token in {own.token_file}.")
                app(grid, grid.context())
                say(conclusion(folder.result, folder.path))
                awaited = grid.names(connected=False).values()
            if isinstance(job, ClusterJob):
                hand_over(grid, job, folder, awaited)
            else:
                grid.dismiss(reason="The job has already finished.", awaited=awaited)
    return folder
