"""Fit a model to sequences. `fit.py` is the way in; the optimisers are among the kernels.

A `Task` checks the options and sets up the `objective`. The `search` runs it from many starts,
`conclusion.py` makes a `Fit` of the best run, and `uncertainty` gives that its standard errors.
"""
