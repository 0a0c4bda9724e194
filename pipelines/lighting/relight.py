"""Relights a whole world from its blocks."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import jaxcore
from jaxcore import LightTable, Sections, Sky, Skyline
from jaxcore.backends import choose_backend
from jaxcore.sections import SIDE
from pipelines.device import capacity, padded, upload
from pipelines.lighting.batches import (
    MIXED,
    Places,
    make_batch,
    settled_light,
    take_sections,
    tiles,
)
from pipelines.lighting.calculations import check_calculation, full_brightness, server_heights
from pipelines.lighting.field import LightField
from pipelines.progress import Progress, silent
from pipelines.world.boxes import Place
from pipelines.world.index import SectionIndex
from pipelines.world.store import BlockStore

# Sections in one kernel call. They bound the working memory to a few hundred megabytes.
NATIVE_BATCH, PORTABLE_BATCH = 992, 496
_COLUMNS_AT_ONCE = 512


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
    if calculation == "fullbright" or not store.slots:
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
    return ServerLight(_by_chunk(store.index, job.heights), local, whole)


def _by_chunk(index: SectionIndex, heights: NDArray[np.int32]) -> dict[Place, NDArray[np.int32]]:
    chunks = index.keys[index.column_starts, ::2].tolist()
    return dict(zip(map(tuple, chunks), heights, strict=False))


def _full_brightness(store: BlockStore) -> LightField:
    blocks: list[Any] = [store.index.slots, store.cells]
    field, light = LightField(), full_brightness(Sections(*blocks))
    field.update(store.index.keys, take_sections(light, range(len(store.slots)), copy=False))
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
        self._tops = self._fresh_heights()
        self.heights = server_heights(self._tops, self._floor) if two_phases else self._tops

    def run(self, progress: Progress, local: LightField | None = None) -> LightField:
        """Returns the light, and puts that of the first of two phases into `local`."""
        keys, field = self._index.keys, LightField()
        if self._table.rules.sky != Sky.NONE:
            field.heights = _by_chunk(self._index, self._tops)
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
                kept.update(keys[tile], take_sections(light, range(len(tile)), copy=len(halo) > 0))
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
        return np.asarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)

    def _light(self, members: Places, heights: Any) -> list[Sections]:
        """Returns the light after each phase."""
        batch = make_batch(self._index, members, self._cells)
        columns: Any = padded(self._index.columns[members], len(batch.keys))
        skyline = Skyline(heights, columns)
        if not self._two_phases:
            return [jaxcore.seamless_light(batch, self._table, skyline, self._backend)]
        local = jaxcore.local_light(batch, self._table, skyline, self._backend)
        return [local, jaxcore.global_light(batch, self._table, local, self._backend)]
