"""Standard errors and confidence intervals of a finished fit."""
