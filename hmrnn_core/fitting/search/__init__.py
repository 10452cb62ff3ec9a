"""Look for the highest maximum: draw starts, optimise them, and perturb the best."""
