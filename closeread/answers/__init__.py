"""The options that a model's reply chooses.

Every repeat in these patterns is bounded, which keeps the time linear in the reply's length.
"""

from closeread.answers.reading import after_reasoning, extract_answer

__all__ = ["after_reasoning", "extract_answer"]
