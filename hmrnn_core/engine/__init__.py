"""Run the sweep on a device: choose its kernels, launch them, and fall back where they fail.

protocol.py    the `Engine`, which is all that the layers above need. devices.py finds one
inputs.py      what it is given
buffers.py     the arrays that a call reads and fills
plan.py        which launches a kind of call makes on a batch. cache.py keeps the plans
schedule.py    how a launch's sequences are grouped
chunks.py      how long sequences are cut
cpu/, cuda/    the two engines
"""
