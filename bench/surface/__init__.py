"""`python -m bench.surface`: every call beside its fastest peer, on shapes drawn at random."""
