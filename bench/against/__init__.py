"""`python -m bench --against REV`: the working tree beside another commit."""
