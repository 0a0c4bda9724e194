"""Decides which sections need a kernel, and cuts them into batches of bounded size."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from jaxcore import LightTable, SectionBatch, Sections, Sky
from jaxcore.arrays import AnyArray
from jaxcore.light.types import FULL_SKY
from jaxcore.sections import SIDE, UNLOADED
from pipelines.device.arrays import capacity, padded
from pipelines.device.mirror import fetch_rows
from pipelines.voxels.boxes import Section
from pipelines.voxels.index import SectionIndex

Members = NDArray[np.intp]
"""Some sections, by their rows in a `SectionIndex`."""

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
        seeds = np.where(sunlit, seeds | FULL_SKY, np.where(shaded, seeds, MIXED))
    alike = (seeds[index.neighbours] == seeds[:, None]) | (index.neighbours < 0)
    return np.where(alike.all(axis=1), seeds, MIXED)


def tiles(
    index: SectionIndex, active: NDArray[np.bool_], most: int, workers: int = 1
) -> Iterator[tuple[Members, Members]]:
    """Yields groups of active sections, each with the halo of active sections around it.

    Light travels 14 cells at most, so one section of halo makes a tile's light exact. A tile and
    its halo have no more than `most` sections, which must be 27 or more. Where that pays for the
    halos, there are tiles for so many `workers`.
    """
    pending = [(np.flatnonzero(active), workers)] if active.any() else []
    while pending:
        tile, workers = pending.pop()
        if len(tile) <= (most if workers == 1 else min(most, _WORTH_SHARING)):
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
        pending += [(tile[lower], -(-workers // 2)), (tile[~lower], workers // 2 or 1)]


def batch_capacity(count: int) -> int:
    """Returns the size that a batch is padded to: from 32 on, a little under a power of two.

    The light of 512 sections is 32 MiB, which is just too large for glibc to recycle, and fresh
    memory makes a relight a sixth slower.
    """
    return capacity(count, least=31 / 4)


def make_batch(
    index: SectionIndex, members: Members, cells: AnyArray, size: int = 0
) -> SectionBatch:
    """Returns the given sections as a padded batch over the pool `cells`."""
    size = size or batch_capacity(len(members))
    renumbered = np.full(len(index.keys) + 1, -1, np.int32)
    renumbered[members] = np.arange(len(members))
    neighbours = renumbered[index.neighbours[members]].reshape(-1, 3, 3, 3)
    blocks = Sections(slots=padded(index.slots[members], size, fill=~UNLOADED), cells=cells)
    return SectionBatch(
        keys=padded(index.keys[members], size),
        neighbours=padded(neighbours, size, -1),
        blocks=blocks,
    )


def take_sections(light: Sections, members: Sequence[int], copy: bool) -> list[Section]:
    """Returns some sections of a result. Without `copy` they keep all of it alive.

    An array that can be written to is always copied, since a calculation may use it again.
    """
    slots = np.asarray(light.slots)[np.asarray(members, np.intp)]
    rows, places = fetch_rows(light.cells, slots[slots >= 0], copy)
    place_of = iter(places.tolist())
    return [~slot if slot < 0 else rows[next(place_of)] for slot in slots.tolist()]
