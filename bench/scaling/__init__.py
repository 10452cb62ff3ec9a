"""`python -m bench.scaling`: larger data, more cores, a first call and a narrower processor."""
