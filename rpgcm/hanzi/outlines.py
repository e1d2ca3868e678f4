"""Kaiti stroke outlines, read from hanzi-writer's files: one JSON file a character, one SVG path a stroke."""

import re
from functools import cache
from pathlib import Path

import numpy as np

from runkit.errors import UserError, first_line
from runkit.files.text_files import TextFile

MAX_BYTES = 2**20  # the largest of hanzi-writer's has under 9,000
_EM, _BASELINE = 1024, 900
_POINTS = {"M": 1, "L": 1, "Q": 2, "C": 3, "Z": 0}  # that each command takes
_COMMAND = re.compile(r"([A-Za-z])([^A-Za-z]*)")


def read_outlines(file: Path) -> list[np.ndarray]:
    """One polygon [points, 2] for each stroke, in writing order, in a unit square with y pointing down."""
    try:
        ((_, character),) = TextFile(file).json(MAX_BYTES)
        return [_polygon(path) for path in character["strokes"]]
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise UserError(
            f"{file}: not a hanzi-writer outline file ({type(error).__name__}: {first_line(error):.80})"
        ) from error


def _polygon(path: str) -> np.ndarray:
    """Flatten a path of absolute M, L, Q and C commands, each a Bézier curve from the last point."""
    numbers: list[str] = []
    degrees = []
    for command, arguments in _COMMAND.findall(path):
        found = arguments.replace(",", " ").split()
        if len(found) / 2 != (degree := _POINTS.get(command)):
            raise ValueError(f"unsupported path command {command}, with {len(found) / 2:g} point(s)")
        if degree > 1 and not numbers:
            raise ValueError("a stroke starts with a curve")
        numbers += found
        degrees.append(degree)
    controls = np.array(numbers, dtype=float).reshape(-1, 2)
    if not (abs(controls) <= 4 * _EM).all():
        raise ValueError("a point is far outside the square")
    if len(controls) < 2:
        raise ValueError("a stroke has no outline")
    latest = controls[np.maximum(np.cumsum(degrees)[:, None] + np.arange(-4, 0), 0)]  # [commands, 4, 2]
    weights = _weights()[degrees]
    outline = (weights @ latest)[weights.any(-1)]
    return (outline * [1, -1] + [0, _BASELINE]) / _EM


@cache
def _weights() -> np.ndarray:
    """[degree, 4 points drawn, the 4 latest control points]. A line draws only its end, and Z nothing."""
    weights, t = np.zeros((4, 4, 4)), np.linspace(0, 1, 5)[1:, None]
    weights[1, -1, -1] = 1
    for degree, binomials in ((2, [1, 2, 1]), (3, [1, 3, 3, 1])):
        k = np.arange(degree + 1)
        weights[degree, :, -len(k) :] = binomials * t**k * (1 - t) ** (degree - k)
    return weights
