"""Observations as a sweep reads them: coded, and laid out in groups of sequences."""
