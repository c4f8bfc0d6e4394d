"""Umbel beside its peers. Each module has `run() -> list[Row]`; `python -m benchmarks` runs them all."""
