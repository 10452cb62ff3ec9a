"""Larger data, more cores and a narrower processor."""
