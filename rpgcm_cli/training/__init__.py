"""The runs that train a model, and what they share."""
