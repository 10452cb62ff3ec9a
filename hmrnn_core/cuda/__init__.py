"""Choosing and running kernels on a GPU. Importing these modules imports torch and numba-cuda."""
