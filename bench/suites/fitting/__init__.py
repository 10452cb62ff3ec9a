"""How well and how soon `fit` finds the maximum."""
