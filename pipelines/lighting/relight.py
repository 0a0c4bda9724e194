"""Relights a whole world from its blocks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import jaxcore
from jaxcore import LightRules, LightTable, Sections, Sky, Skyline
from jaxcore.backends import choose_backend
from jaxcore.light.types import FULL_SKY, NO_HEIGHT
from jaxcore.sections import SIDE, UNLOADED
from pipelines.device import capacity, padded, upload
from pipelines.lighting.batches import MIXED, Places, make_batch, settled_light, tiles
from pipelines.progress import Progress, silent
from pipelines.world.boxes import Key, Place, Section
from pipelines.world.store import BlockStore

CALCULATIONS = ("flood", "seamless", "fullbright")

# Sections in one kernel call. They bound the working memory to a few hundred megabytes.
NATIVE_BATCH, PORTABLE_BATCH = 992, 496
_COLUMNS_AT_ONCE = 512


class LightField:
    """Light by section. Sections are replaced whole and never written to."""

    def __init__(self) -> None:
        self._sections: dict[Key, Section] = {}

    def section(self, key: Key) -> Section:
        return self._sections.get(key, 0)

    def update(self, keys: NDArray[np.int32], sections: Sequence[Section]) -> None:
        self._sections.update(zip(map(tuple, keys.tolist()), sections, strict=True))


class ServerLight(NamedTuple):
    """All that the Hytale server keeps of its light."""

    heights: dict[Place, NDArray[np.int32]]  # by chunk, `[x, z]`
    local: LightField
    whole: LightField


def relight(
    store: BlockStore,
    table: LightTable,
    calculation: str,
    backend: str | None,
    progress: Progress = silent,
    floor: int | None = None,
) -> LightField:
    """Where `store` is a part of a world, `floor` is the lowest y of the whole."""
    check_calculation(calculation, table.rules)
    chosen = choose_backend(backend)
    if calculation == "fullbright":
        return _full_brightness(store)
    return _Relight(store, table, calculation == "flood", chosen, floor).run(progress)


def relight_for_server(
    store: BlockStore, table: LightTable, calculation: str, backend: str | None
) -> ServerLight:
    """The server builds on its neighbours' local light, so it needs that under any calculation."""
    job, local = _Relight(store, table, True, choose_backend(backend), None), LightField()
    whole = job.run(silent, local)
    if calculation != "flood":
        whole = relight(store, table, calculation, backend)
    chunks = store.index.keys[store.index.column_starts, ::2].tolist()
    return ServerLight(dict(zip(map(tuple, chunks), job.heights, strict=False)), local, whole)


def check_calculation(calculation: str, rules: LightRules) -> None:
    if calculation not in CALCULATIONS:
        raise ValueError(f"unknown calculation {calculation!r}; choose {', '.join(CALCULATIONS)}")
    if calculation == "flood" and rules.name == "minecraft":
        raise ValueError(
            "flood is the Hytale server's calculation; Minecraft's rules need seamless"
        )


def _full_brightness(store: BlockStore) -> LightField:
    def lit(slot: int) -> Section:
        if slot < 0 or store.cells[slot].max() != UNLOADED:
            return FULL_SKY
        return np.where(store.cells[slot] == UNLOADED, 0, FULL_SKY).astype(np.uint16)

    field = LightField()
    field.update(store.index.keys, [lit(slot) for slot in store.index.slots.tolist()])
    return field


class _Relight:
    def __init__(
        self,
        store: BlockStore,
        table: LightTable,
        two_phases: bool,
        backend: str,
        floor: int | None,
    ) -> None:
        self._index = store.index
        self._table = table
        self._two_phases = two_phases
        self._backend = backend
        self._batch_size = PORTABLE_BATCH if backend == "portable" else NATIVE_BATCH
        self._cells = self._to_device(store.cells)
        self._floor = floor if floor is not None else store.bounds.low[1] if store.bounds else 0
        self.heights = self._fresh_heights()

    def run(self, progress: Progress, local: LightField | None = None) -> LightField:
        """Returns the light, and puts that of the first of two phases into `local`."""
        keys, field = self._index.keys, LightField()
        fields = [field] if local is None else [field, local]
        settled = settled_light(self._index, self._table, self.heights, self._two_phases)
        active = settled == MIXED
        for kept in fields:
            kept.update(keys[~active], settled[~active].tolist())
        heights = self._to_device(self.heights)
        done = len(keys) - int(active.sum())
        for tile, halo in tiles(self._index, active, self._batch_size):
            progress(done, len(keys))
            phases = self._light(np.concatenate([tile, halo]), heights)
            for kept, light in zip(fields, reversed(phases), strict=False):
                kept.update(keys[tile], _take_sections(light, len(tile), copy=len(halo) > 0))
            done += len(tile)
        progress(done, len(keys))
        return field

    def _to_device(self, array: NDArray[Any]) -> Any:
        """Uploads what all batches share. The native kernels read it where it is."""
        return upload(array) if self._backend == "portable" else array

    def _fresh_heights(self) -> NDArray[np.int32]:
        """Returns the heights of every column, padded to one of a few sizes."""
        index = self._index
        columns = len(index.column_starts)
        if self._table.rules.sky == Sky.NONE:
            return np.zeros((capacity(columns), SIDE, SIDE), np.int32)
        batch = make_batch(index, np.arange(len(index.keys)), self._cells)
        stacks = index.stacks(capacity(int(np.bincount(index.columns).max()), 4))
        stacks = padded(stacks, capacity(columns), -1)
        groups: list[Any] = np.split(stacks, max(len(stacks) // _COLUMNS_AT_ONCE, 1))
        parts = [jaxcore.column_heights(batch, self._table, part, self._backend) for part in groups]
        heights = np.asarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)
        if self._two_phases:  # the server gives a column without blocks the height 0
            heights = np.where(heights == NO_HEIGHT, min(0, self._floor), heights)
        return heights

    def _light(self, members: Places, heights: Any) -> list[Sections]:
        """Returns the light after each phase."""
        batch = make_batch(self._index, members, self._cells)
        columns: Any = padded(self._index.columns[members], len(batch.keys))
        skyline = Skyline(heights, columns)
        if not self._two_phases:
            return [jaxcore.seamless_light(batch, self._table, skyline, self._backend)]
        local = jaxcore.local_light(batch, self._table, skyline, self._backend)
        return [local, jaxcore.global_light(batch, self._table, local, self._backend)]


def _take_sections(light: Sections, count: int, copy: bool) -> list[Section]:
    """Returns the first sections of a result. Without `copy` they keep all of it alive."""
    slots, cells = np.asarray(light.slots)[:count], np.asarray(light.cells)
    if copy:
        dense = slots >= 0
        cells, slots = cells[slots[dense]], np.where(dense, np.cumsum(dense) - 1, slots)
    return [~slot if slot < 0 else cells[slot] for slot in slots.tolist()]
