"""Decide what text and mixed entries stand for: symbols, labels, or missing values."""
