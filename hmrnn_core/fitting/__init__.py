"""Fit a model to sequences. `fit.py` is the way in; the optimisers are in kernels/fitting/."""
