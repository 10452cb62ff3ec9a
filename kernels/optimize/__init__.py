"""The optimisers, compiled so that a small fit never returns to Python between passes.

A model is one flat vector here: initial, then the rows of transition, then those of emission.
"""
