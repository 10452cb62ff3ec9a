"""Benchmarks: `python -m bench`, `python -m bench.training` and `python -m bench.memory`."""
