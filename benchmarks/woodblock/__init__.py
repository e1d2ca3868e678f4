"""RPGCM beside its backbone on woodblock editions. `python -m benchmarks.woodblock --help` says how."""
