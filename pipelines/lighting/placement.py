"""Decides where the batches of a relight run, how large they are, and where their blocks lie."""

import functools
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np
from jax.sharding import Mesh

from jaxcore import LightTable, SectionBatch, Sections, Skyline
from jaxcore.arrays import AnyArray
from jaxcore.backends import CPU_BACKENDS, is_on_cpu
from pipelines.device.batches import Batcher
from pipelines.device.devices import (
    local_mesh,
    memory_limit,
    over_mesh,
    replicated,
    require_room,
    sharded,
)
from pipelines.lighting.batches import Members, batch_capacity, make_batch
from pipelines.lighting.calculations import Calculation, LightBatch, run_phases
from pipelines.support.work import thread_count
from pipelines.voxels.store import BlockStore

# Sections in one kernel call. On a CPU they bound the working memory.
NATIVE_BATCH, PORTABLE_BATCH, ACCELERATOR_BATCH = 992, 496, 7936

_SMALLEST_BATCH = 31  # it has room for a section and all around it
_SECTION_BYTES = 1 << 20  # of working memory, and then some
_CPU_STEP = 32  # sections; the portable kernel spends as long on padding as on the rest

Phases = tuple[Sections | None, Sections | None]


class Placement:
    """Runs a relight's batches on threads or on devices.

    Blocks that take half a device's memory at most stay there. Else each batch brings its own.

    Args:
        store: The blocks.
        backend: Whose kernels run.
        in_parallel: Whether the calculation may be traced, and run on several threads at once.
    """

    def __init__(self, store: BlockStore, backend: str, in_parallel: bool = True) -> None:
        self._index, self._backend = store.index, backend
        self._cells: AnyArray = store.cells
        self._mesh: Mesh | None = None
        self.batcher, self.is_streaming = Batcher(NATIVE_BATCH), False
        if backend in CPU_BACKENDS:  # these read the host's arrays, and have threads of their own
            return
        require_room(2 * _SMALLEST_BATCH * _SECTION_BYTES, "relighting", "raise the limit")
        size, workers = PORTABLE_BATCH if is_on_cpu() else ACCELERATOR_BATCH, 1
        while 2 * size * _SECTION_BYTES > memory_limit():
            size = max(batch_capacity(size // 4), _SMALLEST_BATCH)
        if in_parallel:
            self._mesh = local_mesh()
            workers = self._mesh.size if self._mesh else thread_count() if is_on_cpu() else 1
        self.batcher = Batcher(size, workers)
        self.is_streaming = 2 * store.pool.snapshot_bytes(len(store.slots)) > memory_limit()
        if not self.is_streaming:
            self._cells = store.pool.snapshot(len(store.slots))

    def sections(self, members: Members, size: int) -> SectionBatch:
        """Returns some sections as a batch of this size."""
        batch = make_batch(self._index, members, self._cells, size)
        if not self.is_streaming:
            return batch
        slots = np.asarray(batch.blocks.slots)
        own_slots = np.where(slots < 0, slots, np.arange(len(slots), dtype=np.int32))
        return batch._replace(blocks=Sections._make([own_slots, self._cells[np.maximum(slots, 0)]]))

    def run(
        self,
        calculation: Calculation,
        groups: Sequence[Members],
        batch_of: Callable[[Members, int], LightBatch],
    ) -> Iterator[Phases]:
        """Yields the light of each group of sections, given how to make its batch in any size."""

        def run_one(members: Members) -> Phases:
            batch = batch_of(members, self._size_for(len(members)))
            return jax.block_until_ready(run_phases(calculation, batch))

        workers = self.batcher.workers
        for start in range(0, len(groups), workers):
            some = groups[start : start + workers]
            if self._mesh and len(some) > 1:
                size = self._size_for(max(map(len, some)))
                filled = [*some, *[some[0][:0]] * (workers - len(some))]
                batches = [batch_of(members, size) for members in filled]
                yield from self._run_on_mesh(calculation, batches, self._mesh)[: len(some)]
            else:
                yield from self.batcher.run(run_one, some)

    def _size_for(self, count: int) -> int:
        size = batch_capacity(count)
        pays_for_padding = self._backend not in CPU_BACKENDS and is_on_cpu()
        return min(size, count + -count % _CPU_STEP) if pays_for_padding else size

    def _run_on_mesh(
        self, calculation: Calculation, batches: list[LightBatch], mesh: Mesh
    ) -> list[Phases]:
        cells = None if self.is_streaming else self._cells
        own = [
            (batch.sections if cells is None else _with_cells(batch.sections, None), batch.skyline)
            for batch in batches
        ]
        stacked = sharded(jax.tree.map(lambda *parts: np.stack(parts), *own), mesh)
        first = batches[0]
        shared = replicated((cells, first.table), mesh)
        results = _on_each_device(shared, stacked, calculation, first.floor, first.backend, mesh)
        return [
            jax.tree.map(functools.partial(_shard_of, device=device), results)
            for device in mesh.devices.flat
        ]


_Shared = tuple[AnyArray | None, LightTable]
_Own = tuple[SectionBatch, Skyline]


@functools.partial(jax.jit, static_argnames=("calculation", "floor", "backend", "mesh"))
def _on_each_device(
    shared: _Shared, stacked: _Own, calculation: Calculation, floor: int, backend: str, mesh: Mesh
) -> Phases:
    def run(shared: _Shared, own: _Own) -> Phases:
        (cells, table), (sections, skyline) = shared, jax.tree.map(lambda field: field[0], own)
        sections = sections if cells is None else _with_cells(sections, cells)
        phases = run_phases(calculation, LightBatch(sections, table, skyline, floor, backend))
        return jax.tree.map(lambda field: field[None], phases)

    return over_mesh(run, mesh, shared, stacked)


def _with_cells(batch: SectionBatch, cells: AnyArray | None) -> SectionBatch:
    return batch._replace(blocks=batch.blocks._replace(cells=cells))  # type: ignore[arg-type]


def _shard_of(field: jax.Array, device: object) -> jax.Array:
    return next(shard.data for shard in field.addressable_shards if shard.device == device)[0]
