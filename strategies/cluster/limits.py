"""Refusing, before training, a job that does not fit its model or the size of a message."""

from ...protocol.cluster import ring
from ...protocol.cluster.job import MAX_PARAMETERS, ClusterJob
from ...protocol.cluster.targets import most_targets
from ...protocol.cluster.trained import class_count
from ...protocol.errors import InputError
from ...protocol.messages import MAX_MESSAGE_BYTES
from ...protocol.model_file import ModelFile

ROOM = MAX_MESSAGE_BYTES - (4 << 20)  # for vectors, in one message


def check(job: ClusterJob, model: ModelFile, wide: bool) -> None:
    weights, classes = model.initial.size, class_count(model.loss, model.outputs)
    if job.classes is not None and len(job.classes) != classes:
        raise InputError(f"classes lists {len(job.classes)} names, and the model tells {classes} apart.")
    if weights > MAX_PARAMETERS:
        raise InputError(
            f"The model trains {weights:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
            "Freeze some of its layers."
        )
    clusters = job.cluster_count(job.devices, job.devices // job.pod_size)
    vectors = min(job.target_count, most_targets(clusters, job.targets_drawn_by))
    if job.combine == "set":
        vectors *= -(-job.devices // clusters)
    words = job.vector_words(weights, model.trainable, parameters=True)
    if (largest := max(vectors * words * ring.word(wide).itemsize, len(model.for_devices()))) > ROOM:
        raise InputError(
            f"This job needs messages of {largest >> 20} MB, and the limit is {MAX_MESSAGE_BYTES >> 20} MB. "
            "Use fewer targets, smaller clusters or a smaller model."
        )
