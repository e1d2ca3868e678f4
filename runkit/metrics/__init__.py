"""Metrics, their intervals, paired tests, and tables of them."""
