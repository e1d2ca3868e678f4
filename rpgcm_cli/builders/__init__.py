"""The runs that build a benchmark, a module each."""
