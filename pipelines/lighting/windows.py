"""Relights just the boxes that a few changed cells can reach.

A *window* is such a box with one more cell all round, whose light therefore stays as it is. Light
in that rim stands for all that comes from outside, so the window can be flooded alone, by the same
kernel as a whole world. Its sections begin at its own corner: a lamp takes one, wherever it stands.
"""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from jaxcore import SectionBatch, Sections, Sky, Skyline
from jaxcore.light.kernels import LIGHT_WITHIN_RIM
from jaxcore.sections import SECTION_SHAPE, SIDE
from pipelines.device.executor import Executor
from pipelines.lighting.state import LightState
from pipelines.voxels.boxes import (
    CellBox,
    Key,
    Section,
    as_section,
    box_at,
    copy_cells,
    pieces,
    read_box,
    read_columns,
)

_REACH = 14  # cells
_MOST_SECTIONS = 64  # in all windows; the world is locked while they are lit
_OFFSETS = np.moveaxis(np.indices((3, 3, 3)) - 1, 0, -1)


def find_windows(changes: Sequence[CellBox]) -> list[CellBox] | None:
    """Returns windows that keep clear of each other, or None if they would be too large."""
    windows: list[CellBox] = []
    for change in changes:
        window = change.grown(_REACH + 1)
        while (other := next(filter(window.meets, windows), None)) is not None:
            windows.remove(other)
            window = window.hull(other)
        windows.append(window)
    sections = sum(math.prod(_sections_along(window)) for window in windows)
    return windows if sections <= _MOST_SECTIONS else None


def light_windows(
    state: LightState, windows: Sequence[CellBox], executor: Executor
) -> dict[Key, Section]:
    """Returns the new light of the world's sections whose light changes."""
    patched: dict[Key, np.ndarray] = {}
    for window in windows:
        former, fresh = _flood(state, window, executor)
        differs = former != fresh
        for key, in_section, in_window in pieces(window):
            if differs[in_window].any():
                if key not in patched:
                    patched[key] = np.empty(SECTION_SHAPE, np.uint16)
                    patched[key][...] = state.section(key)
                copy_cells(fresh[in_window], into=patched[key][in_section])
    return {key: as_section(light) for key, light in patched.items()}


def _flood(state: LightState, window: CellBox, executor: Executor) -> tuple[np.ndarray, np.ndarray]:
    """Returns the former and the new light, from the window's low corner on."""
    counts, table = _sections_along(window), state.palette.light_table
    box = box_at(window.low, tuple(count * SIDE for count in counts))
    keys, neighbours, columns = _layout(counts)
    heights = np.zeros(box.shape[::2], np.int32)
    if table.rules.sky != Sky.NONE:
        heights = read_columns(box, state.heights.of, np.int32) - np.int32(box.low[1])
    by_column = heights.reshape(counts[0], SIDE, counts[2], SIDE).swapaxes(1, 2)
    skyline = Skyline(
        heights=np.ascontiguousarray(by_column).reshape(-1, SIDE, SIDE), columns=columns
    )
    batch = SectionBatch(
        keys=keys, neighbours=neighbours, blocks=_as_sections(state.store.read(box))
    )
    former = read_box(box, state.section)
    light = executor.call(
        LIGHT_WITHIN_RIM, batch=batch, table=table, skyline=skyline, former=_as_sections(former)
    )

    fresh, slots = np.empty_like(former), np.asarray(light.slots).tolist()
    if slots == [0]:
        return former, np.asarray(light.cells[0])
    for (_, _, place), slot in zip(pieces(box_at((0, 0, 0), box.shape)), slots, strict=True):
        fresh[place] = ~slot if slot < 0 else light.cells[slot]
    return former, fresh


def _sections_along(window: CellBox) -> tuple[int, ...]:
    return tuple(-(-size // SIDE) for size in window.shape)


@functools.lru_cache(maxsize=64)
def _layout(counts: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the keys, neighbours and columns of a box of sections in x, y, z order."""
    keys = np.array(list(itertools.product(*map(range, counts))), np.int32)
    numbers = np.pad(np.arange(len(keys), dtype=np.int32).reshape(counts), 1, constant_values=-1)
    around = np.moveaxis(keys[:, None, None, None] + _OFFSETS + 1, -1, 0)
    return keys, np.ascontiguousarray(numbers[tuple(around)]), keys[:, 0] * counts[2] + keys[:, 2]


def _as_sections(dense: np.ndarray) -> Sections:
    x, y, z = (size // SIDE for size in dense.shape)
    cells = dense.reshape(x, SIDE, y, SIDE, z, SIDE).transpose(0, 2, 4, 1, 3, 5)
    return Sections(slots=np.arange(x * y * z, dtype=np.int32), cells=np.ascontiguousarray(cells))
