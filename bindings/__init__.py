"""Thin layers over hmrnn_core for other libraries. None holds a recursion of its own."""
