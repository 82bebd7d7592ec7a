"""Each module is one benchmark: python -m benchmarks.NAME. docs/performance.md gives the results."""

from tracker.cli.main import prepare_process

prepare_process()
