"""Whether a fit's confidence intervals can be trusted."""
