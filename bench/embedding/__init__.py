"""`python -m bench.embedding`: the calls that let other networks feed an HMM and read from it."""
