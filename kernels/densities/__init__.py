"""Log-densities for the sweep to read, and sums over the posteriors that it writes.

Steps run along the last axis of every array, so that the inner loops fill SIMD registers however
few features or states there are. Callers pass a block of steps that fits in the cache.
"""
