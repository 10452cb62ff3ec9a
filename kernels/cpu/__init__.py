"""The CPU machine, on which a lane is an element of a SIMD register."""
