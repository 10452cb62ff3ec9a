"""The benchmarks: `python -m bench` and `python -m bench.gpu`. README.md is the guide."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]  # the checkout
