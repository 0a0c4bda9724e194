"""Decides where the batches of a relight run, how large they are, and where their blocks lie."""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from jaxcore import SectionBatch, Sections
from jaxcore.backends import CPU_BACKENDS, is_on_cpu
from pipelines.device import padded, upload
from pipelines.lighting.batches import Places, batch_capacity, make_batch
from pipelines.placement.memory import memory_limit, require_room
from pipelines.placement.mesh import dealt, local_mesh, over_mesh, replicated
from pipelines.threads import thread_count
from pipelines.world.store import BlockStore

# Sections in one kernel call. On a CPU they bound the working memory.
NATIVE_BATCH, PORTABLE_BATCH, ACCELERATOR_BATCH = 992, 496, 7936

_SMALLEST_BATCH = 31  # it has room for a section and all around it
_SECTION_BYTES = 1 << 20  # of working memory, and then some
_CPU_STEP = 32  # sections; the portable kernel spends as long on padding as on the rest

Kernel = Callable[..., Any]
"""Takes a batch, its own arrays and the shared ones, and `backend=`."""


class Placing:
    """Blocks that take half a device's memory at most stay there. Else each batch brings its own.

    Attributes:
        most: The sections in a batch.
        hands: How many batches run at once, on threads or on devices.
    """

    def __init__(self, store: BlockStore, backend: str) -> None:
        self._index, self._backend = store.index, backend
        self._cells: Any = store.cells
        self.most, self.hands, self.is_streaming, self._mesh = NATIVE_BATCH, 1, False, None
        if backend in CPU_BACKENDS:  # these read the host's arrays, and have threads of their own
            return
        require_room(2 * _SMALLEST_BATCH * _SECTION_BYTES, "relighting", "raise the limit")
        self.most = PORTABLE_BATCH if is_on_cpu() else ACCELERATOR_BATCH
        while 2 * self.most * _SECTION_BYTES > memory_limit():
            self.most = max(batch_capacity(self.most // 4), _SMALLEST_BATCH)
        self._mesh = local_mesh()
        self.hands = self._mesh.size if self._mesh else thread_count() if is_on_cpu() else 1
        self.is_streaming = 2 * store.pool.snapshot_bytes(len(store.slots)) > memory_limit()
        if not self.is_streaming:
            self._cells = store.pool.snapshot(len(store.slots))

    def batch(self, members: Places, size: int = 0) -> SectionBatch:
        batch = make_batch(self._index, members, self._cells, size)
        if not self.is_streaming:
            return batch
        slots: Any = batch.blocks.slots
        places: Any = np.where(slots < 0, slots, np.arange(len(slots), dtype=np.int32))
        return batch._replace(blocks=Sections(places, self._cells[np.maximum(slots, 0)]))

    def run(
        self, kernel: Kernel, groups: Sequence[Places], by_section: Any, shared: Any
    ) -> Iterator[Any]:
        """Yields `kernel(batch, its rows of by_section, shared)` for each group of sections."""
        if self._backend not in CPU_BACKENDS:
            shared = upload(shared)

        def arguments(members: Places, size: int) -> tuple[SectionBatch, Any]:
            return self.batch(members, size), padded(by_section[members], size)

        def run_one(members: Places) -> Any:
            given = arguments(members, self._size_for(len(members)))
            return jax.block_until_ready(kernel(*given, shared, backend=self._backend))

        if self._mesh is None and self.hands == 1:
            yield from map(run_one, groups)
            return
        for start in range(0, len(groups), self.hands):
            some = groups[start : start + self.hands]
            if self._mesh and len(some) > 1:
                size = self._size_for(max(map(len, some)))
                filled = [*some, *[some[0][:0]] * (self.hands - len(some))]
                given = [arguments(members, size) for members in filled]
                yield from self._run_on_mesh(kernel, given, shared)[: len(some)]
            else:
                with ThreadPoolExecutor(len(some)) as threads:
                    yield from threads.map(run_one, some)

    def _size_for(self, count: int) -> int:
        size = batch_capacity(count)
        is_fine = self._backend not in CPU_BACKENDS and is_on_cpu()
        return min(size, count + -count % _CPU_STEP) if is_fine else size

    def _run_on_mesh(self, kernel: Kernel, given: list[Any], shared: Any) -> list[Any]:
        assert self._mesh is not None
        cells = None if self.is_streaming else self._cells
        if cells is not None:
            given = [(_with_cells(batch, None), rows) for batch, rows in given]
        stacked = dealt(jax.tree.map(lambda *parts: np.stack(parts), *given), self._mesh)
        whole = replicated((cells, shared), self._mesh)
        results = _on_each_device(whole, stacked, kernel, self._backend, self._mesh)
        return [
            jax.tree.map(lambda field, on=device: _share_of(field, on), results)
            for device in self._mesh.devices.flat
        ]


@functools.partial(jax.jit, static_argnames=("kernel", "backend", "mesh"))
def _on_each_device(whole: Any, stacked: Any, kernel: Kernel, backend: str, mesh: Mesh) -> Any:
    def run(whole: Any, own: Any) -> Any:
        (cells, shared), (batch, rows) = whole, jax.tree.map(lambda field: field[0], own)
        batch = batch if cells is None else _with_cells(batch, cells)
        return jax.tree.map(lambda field: field[None], kernel(batch, rows, shared, backend=backend))

    return over_mesh(run, mesh, whole, stacked)


def _with_cells(batch: SectionBatch, cells: Any) -> SectionBatch:
    return batch._replace(blocks=batch.blocks._replace(cells=cells))


def _share_of(field: jax.Array, device: Any) -> jax.Array:
    return next(shard.data for shard in field.addressable_shards if shard.device == device)[0]
