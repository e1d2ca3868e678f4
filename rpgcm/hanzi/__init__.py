"""What is known of a character: its strokes, outlines, readings and picture."""
