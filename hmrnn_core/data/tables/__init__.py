"""Read pandas and polars tables as sequences. `frames.py` is the way in.

A sheet has columns. Id columns give the subjects, and a time column puts their visits on a grid.
What `table.py` keeps of all that joins results back to the rows.
"""
