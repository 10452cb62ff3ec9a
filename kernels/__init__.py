"""Numba kernels: arrays in, arrays out, nothing validated.

Start with `arithmetic.py` for the paper's block, then `sweep.py` for the recurrence and its
gradient. One sweep serves every call. It is specialised by a `job.Spec`, which picks:

- an arithmetic (`arithmetic.py`): scaled, extended-range or max-plus;
- a layout: a sequence in each lane (`lanes.py`) or a state in each lane (`rows.py`);
- an emission source (`emissions.py`): symbols or log-densities;
- a machine (`cpu/machine.py`), which says what a lane is.
"""
