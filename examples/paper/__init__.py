"""The experiments of the HMRNN paper, rerun: `python -m examples.paper`."""
