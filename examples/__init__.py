"""Examples. Run one from the checkout: `python -m examples.two_channels`."""
