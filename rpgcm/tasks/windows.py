"""Overlapping windows over a text that is longer than a row."""

from typing import NamedTuple

import numpy as np

from rpgcm.rows import Ids


class Window(NamedTuple):
    """In units, such as characters. Every unit is in the core of exactly one window."""

    start: int
    core_start: int
    core_stop: int
    stop: int


def cut_windows(edges: Ids, room: int) -> list[Window]:
    """Windows of about equal length and at most `room` tokens, with an eighth of that around each core.

    Args:
        edges: Unit i is the tokens from `edges[i]` to `edges[i + 1]`. None may be longer than `room`.
    """
    units, total, margin = len(edges) - 1, int(edges[-1]), room // 8
    if total <= room:
        return [Window(0, 0, units, units)]
    count = -(-(total - 2 * margin) // (room - 2 * margin))
    room = min(room, -(-(total - 2 * margin) // count) + 2 * margin + int(np.diff(edges).max()))

    def last_by(token: int) -> int:
        return int(edges.searchsorted(edges.dtype.type(token), "right")) - 1

    windows, core = [], 0
    while core < units:
        start = last_by(max(edges[core] - margin, edges[core + 1] - room) - 1) + 1
        stop = last_by(edges[start] + room)
        core_stop = units if stop == units else max(last_by(edges[stop] - margin), core + 1)
        windows.append(Window(start, core, core_stop, stop))
        core = core_stop
    return windows
