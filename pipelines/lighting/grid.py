"""Builds the device snapshot in which `jaxcore.light_at` looks light up."""

from collections.abc import Callable, Iterable

import numpy as np

from jaxcore import LightGrid, Sections
from jaxcore.light.lookup import NO_KEY
from jaxcore.sections import SECTION_SHAPE
from pipelines.device.arrays import capacity, padded
from pipelines.device.mirror import TreeMirror
from pipelines.voxels.boxes import Key, Section
from pipelines.voxels.index import SectionIndex
from pipelines.voxels.pool import Pool


class LightGridBuilder:
    """Builds light grids. It keeps its pool between them, and copies only changed sections."""

    def __init__(self) -> None:
        self._pool = Pool(SECTION_SHAPE, np.uint16)
        self._mirror = TreeMirror()
        self._slots: dict[Key, int] = {}
        self._size = 64  # it never shrinks, so that unloads change no shape

    def build(
        self, index: SectionIndex, light_of: Callable[[Key], Section], changed: Iterable[Key]
    ) -> LightGrid:
        self._pool.collect()
        for key in {*changed, *(self._slots.keys() ^ index.positions.keys())}:
            if (former := self._slots.pop(key, -1)) >= 0:
                self._pool.release(former)
            if key in index.positions:
                self._slots[key] = self._keep(light_of(key))
        size = self._size = capacity(len(index.keys), self._size)
        slots = np.fromiter(map(self._slots.__getitem__, index.positions), np.int32)
        light = Sections._make([padded(slots, size, fill=~0), self._pool.snapshot(len(index.keys))])
        return self._mirror.follow(LightGrid._make([padded(index.keys, size, fill=NO_KEY), light]))

    def _keep(self, light: Section) -> int:
        if isinstance(light, int):
            return ~light
        slot = self._pool.claim()
        self._pool.rows[slot] = light
        return slot
