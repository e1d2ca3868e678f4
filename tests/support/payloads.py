"""Harmless stand-ins for code that someone else has stored in a file."""


class Touch:
    """Unpickling it creates a file."""

    def __init__(self, marker):
        self.marker = str(marker)

    def __reduce__(self):
        return open, (self.marker, "w")
