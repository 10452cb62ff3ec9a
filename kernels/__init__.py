"""Numba kernels: arrays in, arrays out, nothing validated.

Start with `reference.py`: the paper's equations 2 to 5 and their gradient, in plain NumPy. The fast
twins of its two loops are `sweep/forward.py` and `sweep/backward.py`. That one sweep serves every
call on every device, and is put together from these parts:

    semirings/     what a number is: a scaled probability, one of extended range, or a log
    layouts/       what a SIMD lane holds: a sequence, a state or a model
    chains/        where the transitions come from, and where their counts go
    sources/       the same for the emissions
    cpu/, cuda/    the two machines (`machine.py`), on which a lane is a register's or a thread

Around it:

    config.py, arguments.py    which sweep is meant, and what it is run on
    tables/        parameters in the form that the sweep reads
    batching/      observations in the form that the sweep reads
    chunks/        cutting one long sequence so that it fills the lanes
    families/      emission densities and sampling
    optimize/      Baum-Welch and L-BFGS, looping over the sweep
    compile/       from a kernel to its address on the CPU: shipped, cached or compiled
"""
