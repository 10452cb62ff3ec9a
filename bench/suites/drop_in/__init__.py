"""hmrnn's hmmlearn classes beside hmmlearn's own."""
