"""Relights a whole world from its blocks."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import jaxcore
from jaxcore import LightTable, SectionBatch, Sections, Sky, Skyline
from jaxcore.backends import choose_backend
from jaxcore.sections import SIDE
from pipelines.device import capacity, padded
from pipelines.lighting.batches import (
    MIXED,
    settled_light,
    take_sections,
    tiles,
)
from pipelines.lighting.calculations import check_calculation, full_brightness, server_heights
from pipelines.lighting.field import LightField
from pipelines.lighting.placing import Placing
from pipelines.progress import Progress, silent
from pipelines.world.boxes import Place
from pipelines.world.index import SectionIndex
from pipelines.world.store import BlockStore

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
        self._placing = Placing(store, backend)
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
        done, placing = len(keys) - int(active.sum()), self._placing
        cut = list(tiles(self._index, active, placing.most, placing.hands))
        kernel = _both_phases if self._two_phases else _one_flood
        groups, shared = list(map(np.concatenate, cut)), (self._table, self.heights)
        progress(done, len(keys))
        lit = placing.run(kernel, groups, self._index.columns, shared)
        for (tile, halo), phases in zip(cut, lit, strict=True):
            for kept, light in zip(fields, reversed(phases), strict=False):
                kept.update(keys[tile], take_sections(light, range(len(tile)), copy=len(halo) > 0))
            done += len(tile)
            progress(done, len(keys))
        return field

    def _fresh_heights(self) -> NDArray[np.int32]:
        """Returns the heights of every column, padded to one of a few sizes."""
        index = self._index
        columns = len(index.column_starts)
        if self._table.rules.sky == Sky.NONE:
            return np.zeros((capacity(columns), SIDE, SIDE), np.int32)
        depth = capacity(int(np.bincount(index.columns).max()), 4)
        stacks = padded(index.stacks(depth), capacity(columns), -1)
        at_once = _COLUMNS_AT_ONCE
        if self._placing.is_streaming:
            at_once = min(at_once, capacity(self._placing.most // depth or 1, 1))
        parts = list(map(self._heights_of, np.split(stacks, max(len(stacks) // at_once, 1))))
        return np.asarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)

    def _heights_of(self, stacks: NDArray[np.int32]) -> Any:
        members = np.sort(stacks[stacks >= 0]).astype(np.intp)  # they follow each other
        own: Any = np.where(stacks < 0, stacks, stacks - np.int32(members.min(initial=2**30)))
        batch = self._placing.batch(members, stacks.size)
        return jaxcore.column_heights(batch, self._table, own, self._backend)


def _one_flood(batch: SectionBatch, columns: Any, shared: Any, backend: str) -> list[Sections]:
    table, heights = shared
    return [jaxcore.seamless_light(batch, table, Skyline(heights, columns), backend)]


def _both_phases(batch: SectionBatch, columns: Any, shared: Any, backend: str) -> list[Sections]:
    table, heights = shared
    local = jaxcore.local_light(batch, table, Skyline(heights, columns), backend)
    return [local, jaxcore.global_light(batch, table, local, backend)]
