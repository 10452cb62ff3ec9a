"""One pass in hmrnn and in its peers."""
