"""Kaiti stroke outlines, read from hanzi-writer's files: one JSON file a character, one SVG path a stroke."""

import re
from functools import cache
from pathlib import Path

import numpy as np

from runkit.errors import UserError, first_line
from runkit.text_files import TextFile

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
    points: list[np.ndarray] = []
    for command, numbers in _COMMAND.findall(path):
        controls = np.array(numbers.replace(",", " ").split(), dtype=float).reshape(-1, 2)
        if len(controls) != _POINTS.get(command):
            raise ValueError(f"unsupported path command {command}, with {len(controls)} point(s)")
        if not (abs(controls) <= 4 * _EM).all():
            raise ValueError("a point is far outside the square")
        if command in "QC":
            controls = _bernstein(len(controls)) @ np.concatenate([points[-1][-1:], controls])
        points.append(controls)
    if len(outline := np.concatenate(points)) < 2:
        raise ValueError("a stroke has no outline")
    return (outline * [1, -1] + [0, _BASELINE]) / _EM


@cache
def _bernstein(degree: int) -> np.ndarray:
    t = np.linspace(0, 1, 5)[1:, None]
    k = np.arange(degree + 1)
    return {2: [1, 2, 1], 3: [1, 3, 3, 1]}[degree] * t**k * (1 - t) ** (degree - k)
