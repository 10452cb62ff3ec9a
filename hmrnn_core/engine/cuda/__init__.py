"""The engine for a GPU. Importing these modules imports torch, and all but gpu.py numba-cuda."""
