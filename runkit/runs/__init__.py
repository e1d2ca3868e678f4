"""A run's folder and loggers, and several runs side by side."""
