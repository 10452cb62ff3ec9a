"""Where the initial distribution and the transitions come from, and where their counts go.

shared.py     one of each for all sequences and steps, from a table
indexed.py    a start for each sequence, and an index that picks among the caller's matrices
"""
