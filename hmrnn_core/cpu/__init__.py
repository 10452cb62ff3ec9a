"""Choosing and running kernels on the CPU."""
