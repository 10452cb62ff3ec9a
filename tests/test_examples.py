"""The demo, run as a user runs it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_demo_reaches_the_same_optimum_both_ways(tmp_path):
    pytest.importorskip("pandas")
    output = subprocess.check_output(
        [sys.executable, ROOT / "examples" / "demo.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        text=True,
    )
    baum_welch, network, truth = (
        [float(score) for score in re.findall(rf"{re.escape(name)} +(-\d+\.\d\d)", output)]
        for name in ("Baum-Welch", "HMRNN (Adam)", "true model")
    )

    assert baum_welch[0] == network[0] == -992.00  # depmixS4 1.5-1 reaches -992.0013
    assert network[1] == pytest.approx(baum_welch[1], abs=0.05)
    assert baum_welch[1] > truth[0]
