"""Merges a section's four palettes into ids of whole states."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxcore.sections import SIDE
from pipelines.formats.binary import to_xyz
from pipelines.formats.hytale.chunk import ChunkSection, SectionPalette
from pipelines.support.errors import FormatError
from pipelines.voxels.boxes import Section

IdOf = Callable[[int, str, str, int, int], int]
"""Takes a state as stored: its migration version, name, fluid, rotation and filler."""

_ID_BITS = 16


def ids_of(section: ChunkSection, id_of: IdOf) -> Section:
    block = section.block
    palettes = (block.blocks, section.fluids, block.rotation, block.filler)
    codes: Any = np.zeros(1, np.uint64)
    for palette in palettes:
        codes = codes << np.uint64(_ID_BITS) | (0 if palette.cells is None else palette.cells)
    used, places = np.unique(codes, return_inverse=True)
    combinations = used.astype(">u8").view(">u2").reshape(-1, len(palettes)).tolist()
    ids = [id_of(block.migration_version, *map(_entry, palettes, each)) for each in combinations]
    return ids[0] if len(set(ids)) == 1 else to_xyz(np.array(ids, np.uint16).take(places), SIDE)


def _entry(palette: SectionPalette, entry_id: int) -> Any:
    if entry_id not in palette.entries:
        raise FormatError(f"a cell holds id {entry_id}, which is not in its palette")
    return palette.entries[entry_id]
