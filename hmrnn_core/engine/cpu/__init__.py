"""The engine for the CPU. engine.py is the way in, and strategy.py has its thresholds."""
