"""How long a user waits for the compiler, from a fresh install on."""
