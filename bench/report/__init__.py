"""The results file, and the tables that are rendered from it."""
