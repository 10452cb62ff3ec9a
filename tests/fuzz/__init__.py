"""A differential fuzzer: hostile models and data, each call held to an independent oracle.

    python -m tests.fuzz --cases 200000 --seed 1

draw.py makes the cases, forcing.py sends them down the shortcuts, and oracle.py has the answers.
"""
