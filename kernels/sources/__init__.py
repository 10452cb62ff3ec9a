"""Where a step's emission factors come from, and where their counts go.

symbols.py      the observed symbol's column of a table
densities.py    the caller's log-densities
"""
