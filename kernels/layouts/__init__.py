"""What a lane holds, and so how a step is computed. `config.Shape` says what a tile is in each.

across_sequences.py    a sequence: for few states, so that a step stays in registers
across_states.py       a state: for many, so that a step is a matrix product
across_models.py       a model: for a fit's restarts on few sequences
"""
