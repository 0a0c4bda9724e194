"""Reads Hytale regions into a world's contents."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore import Opacity
from jaxcore.sections import SIDE
from pipelines.errors import FormatError, reading
from pipelines.formats.binary import to_xyz
from pipelines.formats.hytale.chunk import EMPTY, ChunkSection, Palette, decode_chunk
from pipelines.formats.hytale.definitions import Definitions
from pipelines.formats.hytale.light import HytaleLight
from pipelines.formats.hytale.region import SUFFIX, HytaleRegion
from pipelines.formats.regions import Slot, read_chunks
from pipelines.lighting.rules import HYTALE_RULES
from pipelines.progress import Progress
from pipelines.world.block import Block, Triple
from pipelines.world.boxes import Box, Section, section_box
from pipelines.world.contents import Contents, StateTable
from pipelines.world.store import BlockStore

__all__ = ["SUFFIX", "read"]

_AIR = Block(EMPTY, Opacity.TRANSPARENT, empty=True)
_MOST_TO_COUNT = 1 << 16  # up to this many possible states, counting finds them faster than sorting


class _State(NamedTuple):
    name: str
    fluid: str
    rotation: int
    filler: int


def read(paths: Sequence[Path], sources: Sequence[Path], box: Box, progress: Progress) -> Contents:
    store, stored = BlockStore(), HytaleLight(paths[0].parent)
    with contextlib.ExitStack() as open_files:
        definitions = Definitions(sources, open_files)
        table = StateTable(_AIR, functools.partial(_define, definitions))

        def add_chunk(slot: Slot, data: bytes) -> None:
            chunk = decode_chunk(data)
            stored._add_heights(slot.x, slot.z, chunk.heights)
            for y, section in enumerate(chunk.sections):
                key = (slot.x, y, slot.z)
                if not section_box(key).overlap(box).is_empty:
                    with reading(f"section {y}"):
                        store.write_section(key, _ids_of(section, table, definitions), box)
                    stored._add_fields(key, section.local_light, section.global_light)

        read_chunks([HytaleRegion(path) for path in paths], box, add_chunk, progress)
    return Contents(store, table.blocks, HYTALE_RULES, "hytale", "flood", stored, table.unknown)


def _ids_of(section: ChunkSection, table: StateTable[_State], definitions: Definitions) -> Section:
    """Merges a section's four palettes into ids of whole states."""
    palettes = (section.blocks, section.fluids, section.rotation, section.filler)
    combinations, cells = _combine(palettes)
    ids = []
    for combination in combinations:
        name, fluid, rotation, filler = map(_entry, palettes, combination)
        if name == EMPTY:
            rotation = filler = 0
        name = definitions.migrate(name, section.migration_version)
        ids.append(table.id_of(_State(name, fluid, rotation, filler)))
    if cells is None:
        return ids[0]
    return to_xyz(np.array(ids, np.uint16).take(cells), SIDE)


def _combine(palettes: Sequence[Palette]) -> tuple[list[list[int]], NDArray[Any] | None]:
    """Returns the combinations of entries that occur, and each cell's place among them."""
    sizes = [1 if palette.cells is None else int(palette.cells.max()) + 1 for palette in palettes]
    possible = math.prod(sizes)
    codes: NDArray[Any] = np.zeros(1, np.uint16 if possible < _MOST_TO_COUNT else np.uint64)
    for palette, size in zip(palettes, sizes, strict=True):
        if palette.cells is not None:
            codes = codes * size + palette.cells

    cells = None
    if codes.min() == codes.max():
        used = codes[:1]
    elif possible < _MOST_TO_COUNT:
        occurs = np.bincount(codes) > 0
        used, cells = np.flatnonzero(occurs), (np.cumsum(occurs) - 1).take(codes)
    else:
        used, cells = np.unique(codes, return_inverse=True)
    strides = [math.prod(sizes[place + 1 :]) for place in range(len(sizes))]
    parts = list(zip(strides, sizes, strict=True))
    return [[code // stride % size for stride, size in parts] for code in used.tolist()], cells


def _entry(palette: Palette, entry_id: int) -> Any:
    if entry_id not in palette.entries:
        raise FormatError(f"a cell holds id {entry_id}, which is not in its palette")
    return palette.entries[entry_id]


def _define(definitions: Definitions, state: _State) -> tuple[Block, str | None]:
    block = _AIR if state.name == EMPTY else definitions.block(state.name)
    fluid = _AIR if state.fluid == EMPTY else definitions.fluid(state.fluid)
    unknown = state.name if block is None else state.fluid if fluid is None else None
    block, fluid = block or Block(state.name), fluid or _AIR
    red, green, blue = map(max, block.light, fluid.light)
    merged = dataclasses.replace(
        block,
        name=state.name,
        light=(red, green, blue),
        colour=fluid.colour if block.empty else block.colour,
        fluid=None if state.fluid == EMPTY else state.fluid,
        rotation=state.rotation,
        filler=_unpack_filler(state.filler),
    )
    return merged, unknown


def _unpack_filler(filler: int) -> Triple:
    x, z, y = ((filler >> shift & 31 ^ 16) - 16 for shift in (0, 5, 10))  # five signed bits each
    return x, y, z
