"""Measurements for docs/benchmarks.md. Run them all with `python -m benchmarks`."""
