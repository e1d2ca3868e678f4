"""Kaiti stroke outlines, read from hanzi-writer's files: one JSON file a character, one SVG path a stroke."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np

from runkit.errors import UserError

_EM, _BASELINE = 1024, 900
_COMMAND = re.compile(r"([A-Za-z])([^A-Za-z]*)")


def read_outlines(file: Path) -> list[np.ndarray]:
    """One polygon [points, 2] for each stroke, in writing order, in a unit square with y pointing down."""
    try:
        return [_polygon(path) for path in json.loads(file.read_bytes())["strokes"]]
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise UserError(f"{file}: not a hanzi-writer outline file ({error!r})") from error


def _polygon(path: str) -> np.ndarray:
    """Flatten a path of absolute M, L, Q and C commands, each a Bézier curve from the last point."""
    points: list[np.ndarray] = []
    for command, numbers in _COMMAND.findall(path):
        if command not in "MLQCZ":
            raise ValueError(f"unsupported path command {command}")
        controls = np.array(numbers.replace(",", " ").split(), dtype=float).reshape(-1, 2)
        if command in "QC":
            controls = _bernstein(len(controls)) @ np.concatenate([points[-1][-1:], controls])
        points.append(controls)
    return (np.concatenate(points) * [1, -1] + [0, _BASELINE]) / _EM


@cache
def _bernstein(degree: int) -> np.ndarray:
    t = np.linspace(0, 1, 5)[1:, None]
    k = np.arange(degree + 1)
    return {2: [1, 2, 1], 3: [1, 3, 3, 1]}[degree] * t**k * (1 - t) ** (degree - k)
