"""Decides how large the batches of a relight are, and whether each brings its own blocks."""

import math
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np
from jax.sharding import Mesh

from jaxcore import SectionBatch, Sections, Skyline
from jaxcore.arrays import AnyArray
from pipelines.device.batches import Batcher
from pipelines.device.devices import (
    on_each_device,
    require_room,
)
from pipelines.device.executor import Executor
from pipelines.lighting.batches import Members, batch_capacity, make_batch
from pipelines.lighting.calculations import Calculation, LightBatch, run_phases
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
        executor: Runs the kernels.
        in_parallel: Whether the calculation may be traced, and run on several threads at once.
    """

    def __init__(self, store: BlockStore, executor: Executor, in_parallel: bool = True) -> None:
        self._index, room = store.index, executor.memory_limit()
        if room < (least := 2 * _SMALLEST_BATCH * _SECTION_BYTES):
            require_room(least, "relighting", "raise the limit")
        size = executor.choose(
            native=NATIVE_BATCH, cpu=PORTABLE_BATCH, accelerator=ACCELERATOR_BATCH
        )
        while 2 * size * _SECTION_BYTES > room:
            size = max(batch_capacity(size // 4), _SMALLEST_BATCH)
        workers, self._mesh = executor.team() if in_parallel else (1, None)
        self.batcher = Batcher(size, workers)
        self._step = executor.choose(native=size, cpu=_CPU_STEP, accelerator=size)
        pool, sections = store.pool, len(store.slots)
        self.is_streaming = room < math.inf and 2 * pool.snapshot_bytes(sections) > room
        self._cells: AnyArray = store.cells
        if not self.is_streaming:
            self._cells = executor.select(store.cells, lambda: pool.snapshot(sections))

    def sections(self, members: Members, size: int) -> SectionBatch:
        """Returns some sections as a batch of this size."""
        batch = make_batch(self._index, members, self._cells, size)
        if not self.is_streaming:
            return batch
        slots = np.asarray(batch.blocks.slots)
        own_slots = np.where(slots < 0, slots, np.arange(len(slots), dtype=np.int32))
        return batch._replace(
            blocks=Sections(slots=own_slots, cells=self._cells[np.maximum(slots, 0)])
        )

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
        return min(batch_capacity(count), count + -count % self._step)

    def _run_on_mesh(
        self, calculation: Calculation, batches: list[LightBatch], mesh: Mesh
    ) -> list[Phases]:
        cells = None if self.is_streaming else self._cells
        own = [
            (batch.sections if cells is None else _with_cells(batch.sections, None), batch.skyline)
            for batch in batches
        ]
        shared = calculation, batches[0]._replace(sections=None, skyline=None), cells  # type: ignore[arg-type]
        return on_each_device(_run_phases, mesh, shared, own)


def _run_phases(
    shared: tuple[Calculation, LightBatch, AnyArray | None], own: tuple[SectionBatch, Skyline]
) -> Phases:
    """Puts a batch together from what all devices share and what one has to itself."""
    (calculation, common, cells), (sections, skyline) = shared, own
    sections = sections if cells is None else _with_cells(sections, cells)
    return run_phases(calculation, common._replace(sections=sections, skyline=skyline))


def _with_cells(batch: SectionBatch, cells: AnyArray | None) -> SectionBatch:
    return batch._replace(blocks=batch.blocks._replace(cells=cells))  # type: ignore[arg-type]
