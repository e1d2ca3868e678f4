"""The runs that score a model, and what they share."""
