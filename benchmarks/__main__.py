"""Run the benchmarks, or those named, and rewrite their sections of docs/performance.md."""

import datetime
import os
import platform
import re
import sys
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
_SECTION = r"(<!-- benchmark: {} -->\n).*?(<!-- end -->)"


def main(wanted: list[str]) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the `umbel` command does
    names = re.findall(r"<!-- benchmark: (\w+) -->", PAGE.read_text())
    if unknown := set(wanted) - set(names):
        raise SystemExit(f"There is no benchmark {', '.join(unknown)}. Choose from {', '.join(names)}.")
    missed = [work for name in wanted or names for work in _measure(name)]
    print("\n".join(f"Missed: {work}" for work in missed) or "Every target was met.")
    return bool(missed)


def _measure(name: str) -> list[str]:
    """Returns the work that missed its target."""
    print(f"Running {name}.", flush=True)
    module = import_module(f".{name}", __package__)
    rows = module.run()
    table = module.table(rows)
    print(table, flush=True)
    origin = f"`make bench ONLY={name}`, {datetime.date.today()}, {_machine()}."
    section = "\n\n".join([table, (module.__doc__ or "").strip(), origin]) + "\n"
    page = re.sub(_SECTION.format(name), lambda old: old[1] + section + old[2], PAGE.read_text(), flags=re.S)
    PAGE.write_text(page)
    return [row.work for row in rows if not row.met]


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, Python {platform.python_version()}"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
