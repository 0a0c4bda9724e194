"""Builds the device snapshot in which `jaxcore.light_at` looks light up."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from jaxcore import LightGrid, Sections
from jaxcore.light.lookup import NO_KEY
from jaxcore.sections import SECTION_SHAPE
from pipelines.device import capacity, padded
from pipelines.placement.mirror import TreeMirror
from pipelines.world.boxes import Key, Section
from pipelines.world.index import SectionIndex
from pipelines.world.pool import Pool


class LightGridBuilder:
    """Keeps its pool between snapshots, so that only changed sections are copied."""

    def __init__(self) -> None:
        self._pool = Pool(SECTION_SHAPE, np.uint16)
        self._mirror = TreeMirror()
        self._slots: dict[Key, int] = {}
        self._size = 64  # it never shrinks, so that unloads change no shape

    def build(
        self, index: SectionIndex, light_of: Callable[[Key], Section], changed: Iterable[Key]
    ) -> LightGrid:
        self._pool.collect()
        for key in {*changed, *(self._slots.keys() ^ index.places.keys())}:
            if (former := self._slots.pop(key, -1)) >= 0:
                self._pool.release(former)
            if key in index.places:
                self._slots[key] = self._keep(light_of(key))
        size = self._size = capacity(len(index.keys), self._size)
        slots = np.fromiter(map(self._slots.__getitem__, index.places), np.int32)
        fields: list[Any] = [padded(index.keys, size, NO_KEY), padded(slots, size, ~0)]
        fields.append(self._pool.snapshot(len(index.keys)))
        return self._mirror.follow(LightGrid(fields[0], Sections(*fields[1:])))

    def _keep(self, light: Section) -> int:
        if isinstance(light, int):
            return ~light
        slot = self._pool.claim()
        self._pool.rows[slot] = light
        return slot
