"""Calls the C++ light kernels. NumPy in gives NumPy out."""

import functools

import numpy as np
from jaxtyping import Array, Int32

from jaxcore.light.types import LightTable, SectionBatch, Skyline
from jaxcore.native import library
from jaxcore.sections import SECTION_SHAPE, SIDE, Sections


def column_heights(
    batch: SectionBatch, table: LightTable, stacks: Int32[Array, "column depth"], *, backend: str
) -> Int32[Array, "column 32 32"]:
    operands, heights = [*_buffers(batch, table), stacks], ((len(stacks), SIDE, SIDE), "i4")
    costs = *table.rules.leave, *table.rules.enter
    return library.call("column_heights", backend, operands, [heights], costs)[0]


def _buffers(batch: SectionBatch, table: LightTable) -> tuple[Array, ...]:
    return batch.keys, batch.neighbours, *batch.blocks, *table[:-1]


def _light_sections(
    calculation: int,
    batch: SectionBatch,
    table: LightTable,
    *sources: Skyline | Sections,
    backend: str,
) -> Sections:
    count, rules = len(batch.keys), table.rules
    operands = [*_buffers(batch, table), *(field for source in sources for field in source)]
    forms = [((count,), "i4"), ((count, *SECTION_SHAPE), "u2")]
    settings = *rules.leave, *rules.enter, rules.sky, calculation
    slots, cells = library.call("light_sections", backend, operands, forms, settings)
    if isinstance(cells, np.ndarray):
        cells.flags.writeable = False  # as on the device, so that it may be kept without a copy
    return Sections(slots, cells)


# The numbers are those of `Calculation` in native/src/light/kernels.cc.
local_light = functools.partial(_light_sections, 0)
global_light = functools.partial(_light_sections, 1)
seamless_light = functools.partial(_light_sections, 2)

light_within_rim = functools.partial(_light_sections, 3)
"""Floods a window of a larger world. After its skyline it takes its former light, of which the
cells on its open faces stand for all that comes from outside."""
