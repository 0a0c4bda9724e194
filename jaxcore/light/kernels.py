"""The light kernels. Light is packed in a uint16: red 0-3, green 4-7, blue 8-11, sky 12-15."""

from __future__ import annotations

import functools

import chex
import jax
import numpy as np
from jaxtyping import Array, Int32

from jaxcore.arrays import AnyArray
from jaxcore.batching import Tree, as_int32
from jaxcore.kernel import Kernel
from jaxcore.light import heights, portable
from jaxcore.light.types import LightTable, SectionBatch, Skyline
from jaxcore.sections import SECTION_SHAPE, SIDE, Sections


def _as_light(slots: AnyArray, cells: AnyArray) -> Sections:
    if isinstance(cells, np.ndarray):
        cells.flags.writeable = False  # as on the device, so that it may be kept without a copy
    return Sections(slots=slots, cells=cells)


COLUMN_HEIGHTS = Kernel("column_heights", heights.column_heights)
LOCAL_LIGHT = Kernel("local_light", portable.local_light, _as_light)
GLOBAL_LIGHT = Kernel("global_light", portable.global_light, _as_light)
SEAMLESS_LIGHT = Kernel("seamless_light", portable.seamless_light, _as_light)

_kernel = functools.partial(jax.jit, static_argnames="backend")


@_kernel
def column_heights(
    batch: SectionBatch,
    table: LightTable,
    stacks: Int32[Array, "column depth"],
    backend: str | None = None,
) -> Int32[Array, "column 32 32"]:
    """Finds the highest cell that shades the sky in each column.

    A cell shades the sky if it is not transparent, or if its top face is sealed. Where none does,
    the height is -2**30.

    Args:
        batch: The sections. Their neighbours are not used.
        table: The blocks' light properties.
        stacks: Each column's sections as places in the batch, top first, then padded with -1.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Its y, indexed `[column, x, z]`.
    """
    _check(batch)
    chex.assert_rank(stacks, 2)
    return COLUMN_HEIGHTS(
        backend, batch=_in_32_bits(batch), table=table, stacks=_in_32_bits(stacks)
    )


@_kernel
def local_light(
    batch: SectionBatch, table: LightTable, skyline: Skyline, backend: str | None = None
) -> Sections:
    """Runs the Hytale server's first phase: each section lit from its own lamps and sky alone.

    In a section with no block and no fluid, a column is under the sky as a whole if the section's
    floor is above its height, and is otherwise dark.

    Args:
        batch: The sections to light.
        table: The blocks' light properties.
        skyline: The heights over the sections.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Light for each section of the batch.
    """
    _check(batch, skyline)
    return LOCAL_LIGHT(backend, batch=_in_32_bits(batch), table=table, skyline=_in_32_bits(skyline))


@_kernel
def global_light(
    batch: SectionBatch, table: LightTable, local: Sections, backend: str | None = None
) -> Sections:
    """Runs the Hytale server's second phase, which adds what comes in from the 26 neighbours.

    Light crosses one border only, and hops over edges and corners even where blocks lie between.

    Args:
        batch: The sections to light.
        table: The blocks' light properties.
        local: What `local_light` gave for the same batch.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Light for each section of the batch.
    """
    _check(batch)
    chex.assert_equal_shape([local.slots, batch.blocks.slots])
    return GLOBAL_LIGHT(backend, batch=_in_32_bits(batch), table=table, local=_in_32_bits(local))


@_kernel
def seamless_light(
    batch: SectionBatch, table: LightTable, skyline: Skyline, backend: str | None = None
) -> Sections:
    """Runs one exact flood over the whole batch, as if there were no section borders.

    Args:
        batch: The sections to light.
        table: The blocks' light properties.
        skyline: The heights over the sections.
        backend: One of `available_backends()`. The default is the fastest on the device.

    Returns:
        Light for each section of the batch.
    """
    _check(batch, skyline)
    return SEAMLESS_LIGHT(
        backend, batch=_in_32_bits(batch), table=table, skyline=_in_32_bits(skyline)
    )


def _in_32_bits(arrays: Tree) -> Tree:
    """Narrows the 64-bit integers that JAX makes by default when `jax_enable_x64` is on."""
    return jax.tree.map(lambda leaf: as_int32(leaf) if leaf.dtype == np.int64 else leaf, arrays)


def _check(batch: SectionBatch, skyline: Skyline | None = None) -> None:
    count = len(batch.keys)
    chex.assert_shape(batch.keys, (count, 3))
    chex.assert_shape(batch.neighbours, (count, 3, 3, 3))
    chex.assert_shape(batch.blocks.slots, (count,))
    chex.assert_shape(batch.blocks.cells, (None, *SECTION_SHAPE))
    if skyline is not None:
        chex.assert_shape(skyline.heights, (None, SIDE, SIDE))
        chex.assert_shape(skyline.columns, (count,))
