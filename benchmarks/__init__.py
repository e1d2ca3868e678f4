"""Speed and quality measurements against peers. Not part of the wheel."""
