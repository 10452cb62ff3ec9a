"""Numba kernels: arrays in, arrays out, nothing validated.

Start with `arithmetic.py` for the paper's block, `forward.py` for the recurrence and
`backward.py` for its gradient. One sweep (`sweep.py`) serves every call on every device. It is
specialised by a `job.Spec`, which picks:

- an arithmetic: scaled, extended-range or max-plus (`arithmetic.py`), with or without tangents
  (`tangents.py`);
- a layout: in each lane a sequence (`lanes.py`), a state (`rows.py`) or a model (`models.py`);
- a chain: one for all sequences (`shared_chain.py`) or one that varies (`varying_chain.py`);
- an emission source (`emissions.py`): symbols or log-densities.

A machine says what a lane is: part of a SIMD register (`cpu/`) or a thread (`cuda/`).
`encoder.py` puts the parameters in the form that sweeps read (`tables.py`).
`fitting/` holds the optimisers that call the sweep.
"""
