"""Observations, checked and packed for the engine. `sequences.py` is the way in."""
