"""The calls that let other networks feed an HMM and read from it."""
