"""What is particular to a kind of emission: its log-densities, its statistics, and sampling.

The Gaussians have their steps along the last axis of every array, so that the inner loops fill SIMD
registers however few features or states there are. Callers pass a block of steps that fits in the
cache.
"""
