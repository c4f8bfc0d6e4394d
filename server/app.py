"""The Flower `ServerApp`: it runs a job's strategy on any `Grid`, and fills the run folder."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from .. import strategies
from ..protocol.cluster.job import ClusterJob
from ..protocol.cluster.trained import Description
from ..protocol.model_file import ModelFile
from .job_file import JobFile
from .models import model_of_run, write_keras
from .run_folder import RunFolder


@dataclass(frozen=True)
class Rehearsal:
    """What only a simulation of a cluster job has: the model it has checked its data with, and test rows."""

    model: ModelFile
    test: Callable[[np.ndarray, Description], dict[str, float]] | None


def server_app(job_file: JobFile, folder: RunFolder, rehearsal: Rehearsal | None = None) -> ServerApp:
    """A bad model or job is refused here, before the app runs."""
    job, app = job_file.job, ServerApp()
    if isinstance(job, ClusterJob):
        loaded = rehearsal.model if rehearsal else None
        model = model_of_run(job_file.path(job.model), job.batch_size, folder, loaded)
        gossip = strategies.ClusterGossip(job, model, folder, fixed_fleet=rehearsal is not None)

        @app.main()
        def run_cluster(grid: Grid, _: Context) -> None:
            gossip.start(grid, release=False)
            for name, content in gossip.description.files(model, gossip.weights).items():
                folder.write(name, content)
            write_keras(gossip.weights, folder)
            outcome = gossip.outcome
            if rehearsal and rehearsal.test:
                metrics = rehearsal.test(gossip.weights, gossip.description)
                outcome |= {"metrics": metrics, "metrics_on": "the test rows"}
            folder.finish(outcome)
            gossip.release()
    else:
        activation = strategies.ThirdPartyActivation(job, folder)

        @app.main()
        def run_vertical(grid: Grid, _: Context) -> None:
            activation.start(grid, release=False)
            folder.finish(activation.outcome)
            activation.release()

    return app
