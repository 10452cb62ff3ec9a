"""The `HMM` class, the checks of its parameters, and its file."""
