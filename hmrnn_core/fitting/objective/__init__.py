"""What a fit maximises: the data as it is swept, and the space of models."""
