"""Runs the job that the run config names, or resumes it. The job says which strategy."""

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from umbel.server.app import server_app
from umbel.server.job_file import load_job
from umbel.server.progress import Progress, conclusion
from umbel.server.run_folder import RunFolder

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    job_file, out = load_job(str(context.run_config["job"])), str(context.run_config["out"])
    with Progress() as progress, RunFolder(out, job_file, say=progress.say, watch=progress.watch) as folder:
        if not folder.finished:
            server_app(job_file, folder)(grid, context)
        progress.say(conclusion(folder.result, folder.path))
