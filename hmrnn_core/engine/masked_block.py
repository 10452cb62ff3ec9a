"""Run the paper's block for one step, on either device."""

from hmrnn_core.engine.inputs import DeviceArray
from hmrnn_core.engine.protocol import Device
from hmrnn_core.kernels import masked_block as kernel


def masked_block(
    device: Device, h1: DeviceArray, emission: DeviceArray, mask: DeviceArray, dtype: str
) -> tuple[DeviceArray, DeviceArray]:
    """h3, and the ones in each row of `mask`: 0 for a row that is not valid."""
    n, k = h1.shape
    h3 = device.empty((n, k), dtype)
    ones = device.empty((n,), "int64")
    team = device.team_size
    device.for_each(
        kernel.masked_block, n * team, team, k, mask.shape[1], h1, emission, mask, h3, ones
    )
    return h3, ones
