"""Decides which sections need a kernel, and cuts them into batches of bounded size."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from jaxcore import LightTable, SectionBatch, Sections, Sky
from jaxcore.light.types import FULL_SKY
from jaxcore.sections import SIDE, UNLOADED
from pipelines.device import capacity, padded
from pipelines.placement.mirror import shares_memory
from pipelines.world.boxes import Section
from pipelines.world.index import SectionIndex

Places = NDArray[np.intp]

MIXED = -1

_WORTH_SHARING = 64  # sections


def settled_light(
    index: SectionIndex, table: LightTable, heights: NDArray[np.int32], two_phases: bool
) -> NDArray[np.int32]:
    """Returns the light of each section that needs no flood, and `MIXED` for the others.

    A section is settled if it and all around it start with one and the same light in every cell.
    It then has nothing to give its neighbours either, so batches leave it out.
    """
    uniform = index.slots < 0
    ids = np.where(uniform, ~index.slots, 0)
    seeds = np.where(uniform, np.asarray(table.emission)[ids].astype(np.int32), MIXED)
    if table.rules.sky != Sky.NONE:
        floors = index.keys[:, 1] * SIDE
        lowest = heights.min(axis=(1, 2))[index.columns] - floors
        highest = heights.max(axis=(1, 2))[index.columns] - floors
        above_top = int(table.rules.sky == Sky.ABOVE_TOP_BLOCK)
        whole_columns = two_phases & (ids == 0)  # see `jaxcore.local_light`
        sunlit = np.where(whole_columns, highest < 0, highest + above_top <= 0)
        shaded = np.where(whole_columns, lowest >= 0, lowest + above_top >= SIDE)
        seeds = np.select([sunlit, shaded], [seeds | FULL_SKY, seeds], MIXED)
    alike = (seeds[index.neighbours] == seeds[:, None]) | (index.neighbours < 0)
    return np.where(alike.all(axis=1), seeds, MIXED)


def tiles(
    index: SectionIndex, active: NDArray[np.bool_], most: int, hands: int = 1
) -> Iterator[tuple[Places, Places]]:
    """Yields groups of active sections, each with the halo of active sections around it.

    Light travels 14 cells at most, so one section of halo makes a tile's light exact. A tile and
    its halo have no more than `most` sections, which must be 27 or more. Where that pays for the
    halos, there are tiles for so many `hands`.
    """
    pending = [(np.flatnonzero(active), hands)] if active.any() else []
    while pending:
        tile, hands = pending.pop()
        if len(tile) <= (most if hands == 1 else min(most, _WORTH_SHARING)):
            around = np.zeros(len(active) + 1, bool)  # with a last place for absent neighbours
            around[index.neighbours[tile]] = True
            around[tile] = False
            halo = np.flatnonzero(around[:-1] & active)
            if len(tile) + len(halo) <= most:
                yield tile, halo
                continue
        keys = index.keys[tile]
        along = keys[:, np.argmax(np.ptp(keys, axis=0))]
        lower = along <= (int(along.min()) + int(along.max())) // 2
        pending += [(tile[lower], -(-hands // 2)), (tile[~lower], hands // 2 or 1)]


def batch_capacity(count: int) -> int:
    """Returns the size that a batch is padded to: from 32 on, a little under a power of two.

    The light of 512 sections is 32 MiB, which is just too large for glibc to recycle, and fresh
    memory makes a relight a sixth slower.
    """
    size = capacity(count)
    return size - size // 32 if count <= size - size // 32 else batch_capacity(size + 1)


def make_batch(index: SectionIndex, members: Places, cells: Any, size: int = 0) -> SectionBatch:
    """Returns the given sections as a padded batch over the pool `cells`."""
    size = size or batch_capacity(len(members))
    renumbered = np.full(len(index.keys) + 1, -1, np.int32)
    renumbered[members] = np.arange(len(members))
    neighbours = renumbered[index.neighbours[members]].reshape(-1, 3, 3, 3)
    fields: list[Any] = [padded(index.keys[members], size), padded(neighbours, size, -1)]
    slots: Any = padded(index.slots[members], size, ~UNLOADED)
    return SectionBatch(fields[0], fields[1], Sections(slots, cells))


def take_sections(light: Sections, places: Sequence[int], copy: bool) -> list[Section]:
    """Returns some sections of a result. Without `copy` they keep all of it alive."""
    slots = np.asarray(light.slots)[np.asarray(places, np.intp)]
    cells: Any = light.cells
    is_remote = isinstance(cells, jax.Array) and not shares_memory()
    if copy or is_remote:
        dense = slots >= 0
        wanted = padded(slots[dense], capacity(dense.sum().item())) if is_remote else slots[dense]
        cells = (cells if is_remote else np.asarray(cells))[wanted]  # only these are downloaded
        slots = np.where(dense, np.cumsum(dense) - 1, slots)
    cells = np.asarray(cells)
    return [~slot if slot < 0 else cells[slot] for slot in slots.tolist()]
