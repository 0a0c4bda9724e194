"""Relights a whole world from its blocks."""

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore import LightTable, SectionBatch, Sections, Sky, Skyline
from jaxcore.light.kernels import COLUMN_HEIGHTS
from jaxcore.sections import SIDE
from pipelines.device.arrays import capacity, padded
from pipelines.device.executor import Executor, executor_for
from pipelines.lighting.batches import MIXED, Members, settled_light, take_sections, tiles
from pipelines.lighting.calculations import (
    Calculation,
    Flood,
    FullBright,
    LightBatch,
    Seamless,
    by_name,
    floor_of,
    full_brightness,
    innermost,
    is_built_in,
    run_phases,
    server_heights,
)
from pipelines.lighting.heights import Heights, under_roof
from pipelines.lighting.placement import Placement
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import Column, Key, Section
from pipelines.voxels.store import BlockStore
from pipelines.voxels.world_light import WorldLight

_COLUMNS_AT_ONCE = 512
_FEW_SECTIONS = 64  # up to which planning batches costs more than it saves


def relight(
    store: BlockStore,
    table: LightTable,
    calculation: Calculation | str,
    backend: str | None,
    progress: Progress = silent,
    *,
    floor: int | None = None,
    roof: Mapping[Column, Heights] = MappingProxyType({}),
    keep_local: bool = False,
) -> WorldLight:
    """Lights all the sections of a store.

    Args:
        store: The blocks.
        table: What they do to light.
        calculation: An object or a name.
        backend: Whose kernels run. The default is the fastest.
        progress: Is called with the number of sections lit and their total.
        floor: Where `store` is a part of a world, the lowest y of the whole.
        roof: The heights of any blocks above `store`, by chunk.
        keep_local: Whether to return the local light too.
    """
    calculation = by_name(calculation, table.rules) if isinstance(calculation, str) else calculation
    executor, light = executor_for(backend), WorldLight({}, {}, {})
    if not store.slots:
        return light
    if isinstance(calculation, FullBright) and is_built_in(innermost(calculation)):
        bright = full_brightness(Sections(slots=store.index.slots, cells=store.cells))
        sections = take_sections(bright, range(len(store.slots)), copy=False)
        light.sections.update(_by_key(store.index.keys, sections))
    else:
        lowest = floor_of(store.bounds) if floor is None else min(floor, 0)
        job = _RelightInputs(store, table, calculation, executor, lowest, roof)
        is_small = len(store.slots) <= _FEW_SECTIONS and not executor.compiles
        if is_small and type(calculation) in (Flood, Seamless):
            _light_at_once(job, light, keep_local, progress)
        else:
            _TiledRelight(job).run(light, keep_local, progress)
    return light


def relight_for_server(
    store: BlockStore, table: LightTable, calculation: str, backend: str | None
) -> WorldLight:
    """Returns all that the Hytale server keeps of its light, with heights as it writes them.

    It builds on its neighbours' local light, so it needs that under any calculation.
    """
    light, floor = relight(store, table, Flood(), backend, keep_local=True), floor_of(store.bounds)
    for chunk in store.columns:
        tops = light.heights.get(chunk, np.zeros((SIDE, SIDE), np.int32))
        light.heights[chunk] = np.asarray(server_heights(tops, floor))
    if calculation == Flood.name:
        return light
    return light._replace(sections=relight(store, table, calculation, backend).sections)


class _RelightInputs(NamedTuple):
    store: BlockStore
    table: LightTable
    calculation: Calculation
    executor: Executor
    floor: int
    roof: Mapping[Column, Heights]


def _light_at_once(
    job: _RelightInputs, light: WorldLight, keep_local: bool, progress: Progress
) -> None:
    """Lights a small world as one batch of just its own size."""
    store, table, calculation, executor, floor, roof = job
    index, count = store.index, len(store.slots)
    progress(0, count)
    blocks = Sections(slots=index.slots, cells=store.cells)
    sections = SectionBatch(index.keys, index.neighbours.reshape(-1, 3, 3, 3), blocks)
    heights = np.zeros((1, SIDE, SIDE), np.int32)
    if table.rules.sky != Sky.NONE:
        stacks = index.stacks(index.depth)
        heights = np.asarray(
            executor.call(COLUMN_HEIGHTS, batch=sections, table=table, stacks=stacks)
        )
        heights = under_roof(heights, index.chunks, roof)
        light.heights.update(zip(index.chunks, heights, strict=True))
    batch = LightBatch(sections, table, Skyline(heights, index.columns), floor, executor.backend)
    local, whole = run_phases(calculation, batch)
    for kept, found in ((light.local, local if keep_local else None), (light.sections, whole)):
        if found is not None:
            kept.update(_by_key(index.keys, take_sections(found, range(count), copy=False)))
    progress(count, count)


class _TiledRelight:
    """Lights a world in tiles, and leaves out the sections that need no flood."""

    def __init__(self, job: _RelightInputs) -> None:
        store, table, calculation, executor, floor, roof = job
        self._index, self._host_table = store.index, table
        self._table = executor.put(table)
        self._calculation, self._executor, self._floor = calculation, executor, floor
        # Of other calculations nothing is known but the protocol.
        self._is_known = type(calculation) in (Flood, Seamless)
        self._placement = Placement(store, executor, in_parallel=self._is_known)
        self._heights = under_roof(self._fresh_heights(), self._index.chunks, roof)

    def run(self, into: WorldLight, keep_local: bool, progress: Progress) -> None:
        index, batcher = self._index, self._placement.batcher
        if self._table.rules.sky != Sky.NONE:
            into.heights.update(zip(index.chunks, self._heights, strict=False))
        settled = self._settled_light()
        active = settled == MIXED
        into.sections.update(_by_key(index.keys[~active], settled[~active].tolist()))
        into.local.update(into.sections if keep_local else {})
        progress(len(into.sections), len(index.keys))

        cut = list(tiles(index, active, batcher.size, batcher.workers))
        lit = self._placement.run(self._calculation, list(map(np.concatenate, cut)), self._batch)
        for (tile, halo), (local, whole) in zip(cut, lit, strict=True):
            for kept, light in (
                (into.local, local if keep_local else None),
                (into.sections, whole),
            ):
                if light is not None:
                    sections = take_sections(light, range(len(tile)), copy=len(halo) > 0)
                    kept.update(_by_key(index.keys[tile], sections))
            progress(len(into.sections), len(index.keys))

    def _settled_light(self) -> NDArray[np.int32]:
        if not self._is_known:
            return np.full(len(self._index.keys), MIXED, np.int32)
        two_phases = isinstance(self._calculation, Flood)
        heights = server_heights(self._heights, self._floor) if two_phases else self._heights
        return settled_light(self._index, self._host_table, np.asarray(heights), two_phases)

    def _batch(self, members: Members, size: int) -> LightBatch:
        heights, columns = self._heights, self._index.columns[members].astype(np.intp)
        if len(heights) > size:  # a batch of a large world gets only its own
            used, columns = np.unique(columns, return_inverse=True)
            heights = padded(heights[used], size)
        skyline = Skyline(heights=heights, columns=padded(columns.astype(np.int32), size))
        sections = self._placement.sections(members, size)
        return LightBatch(sections, self._table, skyline, self._floor, self._executor.backend)

    def _fresh_heights(self) -> NDArray[np.int32]:
        """Returns the heights of every column, padded to one of a few sizes."""
        index = self._index
        columns = len(index.column_starts)
        if self._table.rules.sky == Sky.NONE:
            return np.zeros((capacity(columns), SIDE, SIDE), np.int32)
        depth = capacity(index.depth, least=4)
        stacks = padded(index.stacks(depth), capacity(columns), fill=-1)
        at_once = _COLUMNS_AT_ONCE
        if self._placement.is_streaming:
            at_once = min(at_once, capacity(self._placement.batcher.size // depth, least=1))
        parts = list(map(self._heights_of, np.split(stacks, max(len(stacks) // at_once, 1))))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _heights_of(self, stacks: NDArray[np.int32]) -> NDArray[np.int32]:
        members = np.sort(stacks[stacks >= 0]).astype(np.intp)  # they follow each other
        own = np.where(stacks < 0, stacks, stacks - np.int32(members.min(initial=2**30)))
        batch = self._placement.sections(members, stacks.size)
        heights = self._executor.call(COLUMN_HEIGHTS, batch=batch, table=self._table, stacks=own)
        return np.asarray(heights)


def _by_key(keys: NDArray[np.int32], sections: Sequence[Section]) -> Iterator[tuple[Key, Section]]:
    return zip(map(tuple, keys.tolist()), sections, strict=True)
