"""Which hmrnn this interpreter imports, and the versions around it."""

import json

import hmrnn_core as hmrnn
from bench import machine

if __name__ == "__main__":
    versions = machine.describe(("hmrnn", "numba", "torch", "hmmlearn"))["versions"]
    print(json.dumps({"location": hmrnn.__file__, "versions": versions}))
