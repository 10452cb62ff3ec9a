"""What a user without numba-cuda is told."""

import sys

import pytest
import torch

import hmrnn_core as hmrnn
from hmrnn_core.bindings.torch import devices
from tests.support import processes


def _ask_for_cuda():
    sys.modules["numba_cuda"] = None
    advice = r'pip install "numba-cuda\[cu13\]"'
    with pytest.raises(ImportError, match=advice):
        devices.engine_for(torch.device("cuda", 0))
    with pytest.raises(ImportError, match=advice):
        hmrnn.fit([0, 1, 1], n_states=2, device="cuda")


def test_error_says_what_to_install():
    processes.run_function(_ask_for_cuda)
