"""Repairs seamless light around a few changed cells, with the kernel behind `update_light`.

A *window* is a box around some of those cells and all the light that they can change, with one more
cell all round. The kernel works on copies of the sections of light that a window meets.
"""

import itertools
import threading
from collections.abc import Sequence

import numpy as np

from jaxcore import Sections, Sky
from jaxcore.grid.repair import UPDATE_LIGHT, ChangedCells, Repaired
from jaxcore.grid.section_map import CHILDREN, MapForm, SectionMap
from jaxcore.light.types import FULL_LEVEL, NO_HEIGHT
from jaxcore.sections import SECTION_SHAPE, SIDE, UNLOADED
from pipelines.lighting.state import LightState
from pipelines.voxels.boxes import Cell, CellBox, Key, Section, as_section

_REACH = FULL_LEVEL - 1  # cells
_MOST_SECTIONS = 96  # in all windows; the world is locked while they are lit
_NO_TREE = np.zeros((0, CHILDREN), np.int32)
_DENSE = MapForm()


class _Room(threading.local):
    """Working memory. Each thread keeps it, since fresh pages would cost more than a repair."""

    def __init__(self) -> None:
        self.sections = np.empty((_MOST_SECTIONS, *SECTION_SHAPE), np.uint16)


_ROOM = _Room()


def find_windows(changes: Sequence[CellBox]) -> list[CellBox] | None:
    """Returns windows that keep clear of each other, or None if they would be too large."""
    windows: list[CellBox] = []
    for change in changes:
        window = change.grown(_REACH + 1)
        while (other := next(filter(window.meets, windows), None)) is not None:
            windows.remove(other)
            window = window.hull(other)
        windows.append(window)
    return windows if sum(window.section_count for window in windows) <= _MOST_SECTIONS else None


def repair_windows(
    state: LightState, windows: Sequence[CellBox], backend: str
) -> dict[Key, Section]:
    """Returns the new light of the sections whose light changes.

    Args:
        state: Its light is right but for its changed cells.
        windows: From `find_windows`.
        backend: A native one.
    """
    repaired: dict[Key, Section] = {}
    for window in windows:
        along = window.in_units_of(SIDE)
        keys = list(itertools.product(*along))
        light = _copy_light([repaired.get(key, state.section(key)) for key in keys])
        slots = np.array([state.store.slots.get(key, ~UNLOADED) for key in keys], np.int32)
        repair = UPDATE_LIGHT.bind(
            backend,
            rows="edits",
            slots=light.slots,
            cells=light.cells,
            map=_map_of(along),
            blocks=Sections(slots=slots, cells=state.store.pool.rows),
            table=state.palette.light_table,
        )
        repair(_edits(state, list(filter(window.has_cell, state.dirty.changed_cells))), light)
        for place in light.changed.nonzero()[0].tolist():
            repaired[keys[place]] = as_section(np.array(light.cells[place]))
    return repaired


def _copy_light(sections: Sequence[Section]) -> Repaired:
    room = _ROOM.sections
    slots = np.arange(len(sections), dtype=np.int32)
    for place, section in enumerate(sections):
        if isinstance(section, int):
            slots[place] = ~section
        else:
            room[place] = section
    return Repaired(slots=slots, cells=room[: len(slots)], changed=np.empty(len(slots), bool))


def _map_of(along: Sequence[range]) -> SectionMap:
    """Returns the dense map of the sections that some ranges span."""
    low, high = [keys.start * SIDE for keys in along], [keys.stop * SIDE for keys in along]
    frame, bounds = np.array([[low, list(map(len, along))], [low, high]], np.int32)
    return SectionMap(frame=frame, bounds=bounds, tree=_NO_TREE, tree_keys=_NO_TREE, form=_DENSE)


def _edits(state: LightState, cells: Sequence[Cell]) -> ChangedCells:
    roofs = [NO_HEIGHT]
    if state.palette.rules.sky != Sky.NONE:
        heights_of = state.heights.of
        roofs = [heights_of((x // SIDE, z // SIDE)).item(x % SIDE, z % SIDE) for x, _, z in cells]
    return ChangedCells(cells=np.array(cells, np.int32), roofs=np.array(roofs, np.int32))
