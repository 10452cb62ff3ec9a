"""Run a model on sequences: scores, posteriors, paths, forecasts and streams."""
