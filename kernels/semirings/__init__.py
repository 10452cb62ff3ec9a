"""What a number is in a sweep, and how numbers are added and multiplied.

scaled.py      probabilities, rescaled at each step: fast, and checked by a bound on the error
extended.py    probabilities with an exponent of their own: the exact fallback
max_plus.py    logs, with the maximum for a sum: Viterbi
tangents.py    pairs of either of the first two, with which a sweep differentiates itself
"""
