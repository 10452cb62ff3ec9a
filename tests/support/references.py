"""Data sets with other programs' fits, which may not be redistributed, in the folder HMRNN_DATA."""

import json
import os
from pathlib import Path

import pytest


def find(name, case_id):
    """A data set's folder, its description, and one of its reference fits."""
    if not os.environ.get("HMRNN_DATA"):
        pytest.skip("set HMRNN_DATA to the folder of reference data sets")
    folder = Path(os.environ["HMRNN_DATA"]) / name
    reference = json.loads((folder / "reference.json").read_text())
    (case,) = (each for each in reference["cases"] if each["id"] == case_id)
    return folder, reference["data"], case
