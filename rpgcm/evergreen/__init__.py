"""EVERGREEN, the fine-tuned reading-comprehension baseline of the CRISIS paper."""
