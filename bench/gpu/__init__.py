"""`python -m bench.gpu`. Beyond the library's own needs it uses only pytest, xdist and JAX."""
