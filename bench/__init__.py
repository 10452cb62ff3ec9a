"""Benchmarks: `python -m bench`, and likewise bench.training, .memory, .embedding and .gpu."""
