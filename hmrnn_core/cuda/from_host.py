"""The GPU's engine behind the CPU's interface, for fitting.

The sequences stay on the GPU. Each pass sends the parameters and fetches the counts and scores.
"""

from typing import Any

import torch

from hmrnn_core.cpu import parameters as host
from hmrnn_core.cuda import engine, gpu
from hmrnn_core.cuda.parameters import Parameters
from hmrnn_core.data.batch import Batch, Codes, Weights
from hmrnn_core.inference.calls import Engine
from hmrnn_core.kernels.job import Call


def find_device(name: Any) -> torch.device:
    device = torch.device(name)
    if not torch.cuda.is_available():
        raise ValueError(f'device is {name!r}, but torch finds no GPU; use "cpu"')
    return device if device.index is not None else torch.device("cuda", torch.cuda.current_device())


def engine_on(name: Any) -> Engine:
    device = find_device(name)
    uploaded: dict[Weights, torch.Tensor] = {}

    def run(
        call: Call,
        parameters: host.Parameters,
        batch: Batch,
        codes: Codes,
        weights: Weights | None = None,
        _: None = None,
    ) -> Any:
        arrays = parameters.initial, parameters.transition, parameters.emission
        initial, transition, emission = (gpu.upload(device, array) for array in arrays)
        given = Parameters(initial, transition, emission, parameters.model.dtype, parameters.logs)
        if weights and weights not in uploaded:
            uploaded[weights] = gpu.upload(device, weights.shares * weights.scale)
        scores, counts = engine.run(
            device, call, given, batch, codes, uploaded[weights] if weights else None
        )
        fetched = tuple(count.contiguous().cpu().numpy() for count in counts)
        return scores.cpu().numpy(), fetched, bool(scores.isfinite().all())

    return run
