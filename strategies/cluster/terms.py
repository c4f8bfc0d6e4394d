"""The census: the columns, classes and mean row count that a fleet starts with."""

from collections import Counter
from collections.abc import Iterable

from ...protocol.cluster import census
from ...protocol.cluster.job import ClusterJob
from ...protocol.cluster.messages import CENSUS, Joined, Terms
from ...protocol.errors import InputError, UmbelError
from ...protocol.names import class_key, column_key
from .assembly import Assembly


def agree(assembly: Assembly, class_count: int) -> Terms:
    """Wait for the fleet, form its pods and take the census, until every device accepts the result."""
    job, here = assembly.job, assembly.here
    while True:
        assembly.convene()
        columns = _columns(job, here.present.values())
        named = job.classes is None and any(device.text_labels for device in here.present.values())
        terms = _count(assembly, columns, class_count if named else 0)
        if here.propose(terms, list(here.present)):
            return terms


def _count(assembly: Assembly, columns: list[str] | None, class_count: int) -> Terms:
    if not assembly.roster.pods:
        return Terms(columns, assembly.job.classes, 1.0)
    names, mean_rows = set[str](), None
    for exchange, total in assembly.totals(CENSUS, 1 + (class_count and census.table_words(class_count))):
        mean_rows = max(1.0, int(total[0]) / exchange.counted)
        if not class_count:
            return Terms(columns, assembly.job.classes, mean_rows)
        found = census.names_in(total[1:], class_count, exchange.serial)
        names.update(found or ())
        if found and exchange.counted == sum(map(len, assembly.roster.pods)):
            break
    if mean_rows is None:
        raise UmbelError("The devices keep dropping out before their rows are counted. Try again.")
    if not names:
        raise InputError(f"The devices hold far more classes than the model's {class_count}.")
    return Terms(columns, name_classes(names, class_count), mean_rows)


def name_classes(names: Iterable[str], count: int, whose: str = "The devices' data") -> list[str]:
    """One spelling of each name, in order. Outputs that no class needs get a name too."""
    spellings = {class_key(name): name for name in sorted(names, reverse=True)}
    classes = [spellings[key] for key in sorted(spellings)]
    if len(classes) > count:
        listed = ", ".join(map(repr, classes[:20]))
        raise InputError(f"{whose} has {len(classes)} classes, and the model only {count}: {listed}.")
    return classes + [f"unused_{index}" for index in range(len(classes), count)]


def _columns(job: ClusterJob, devices: Iterable[Joined]) -> list[str] | None:
    """The job's, or else the commonest order of the commonest columns."""
    orders = Counter(tuple(device.columns) for device in devices if device.columns is not None)
    if job.features or not orders:
        return job.features
    kind_of = {order: frozenset(map(column_key, order)) for order in orders}
    kinds = Counter(kind_of[order] for order in orders.elements())
    return list(max(orders, key=lambda order: (kinds[kind_of[order]], orders[order])))
