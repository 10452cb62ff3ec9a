"""Shared parameters as a sweep reads them: in its semiring, and cut into vectors."""
