"""Reads Minecraft regions into a world's contents."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from jaxcore import Sky
from jaxcore.sections import SECTION_SHAPE
from pipelines.formats.games import GameLoader, Reading
from pipelines.formats.minecraft import states, versions
from pipelines.formats.minecraft.chunk import SIDE, Chunk, NamedBlocks, decode_chunk
from pipelines.formats.minecraft.entity_types import may_have_entity
from pipelines.formats.minecraft.indices import unpack_ids
from pipelines.formats.minecraft.light import MinecraftLight
from pipelines.formats.minecraft.numbered import ids_of_codes
from pipelines.formats.minecraft.payloads import parse_chunk_entities
from pipelines.formats.minecraft.spelling import State, parse_state
from pipelines.formats.minecraft.upgrades import upgraded
from pipelines.formats.regions import Slot
from pipelines.support.errors import FormatError, placed
from pipelines.voxels.boxes import Box, Column, Section, box_at
from pipelines.voxels.contents import Contents, StateTable
from pipelines.voxels.format import Format, Game
from pipelines.voxels.payloads import Unparsed
from pipelines.voxels.rules import MINECRAFT_RULES
from pipelines.voxels.store import BlockStore

if TYPE_CHECKING:
    from pipelines.formats.minecraft.source import MinecraftSource

_RULES_WITHOUT_SKY = dataclasses.replace(MINECRAFT_RULES, sky=Sky.NONE)
_FORMAT = Format("minecraft", Game.MINECRAFT)
_CUBE = (SIDE,) * 3


class MinecraftLoader(GameLoader):
    """Gathers chunks, four of which make one column of our sections.

    Attributes:
        filled: For each chunk that was read, the y of its sections that hold a block.
    """

    def __init__(
        self, source: MinecraftSource, stored: MinecraftLight | None, with_payloads: bool = False
    ) -> None:
        super().__init__(source)
        air, _ = states.define(parse_state("air"))
        self.stored, self._minecraft, self._with_payloads = stored, source, with_payloads
        self.filled: dict[Column, frozenset[int]] = {}
        self._table = table = StateTable(air, source.define.value)
        self._waiting: dict[Column, tuple[range, dict[int, Section]]] = {}
        rules = MINECRAFT_RULES if source.has_sky(None) else _RULES_WITHOUT_SKY
        self.contents = Contents(
            BlockStore(), table.blocks, rules, _FORMAT, "seamless", stored, table.unknown
        )

    def load_chunks(self, box: Box, replaced: Mapping[Column, bytes] = {}) -> Iterator[Reading]:
        yield from super().load_chunks(box, replaced)
        self._write_waiting(box)

    def _load_chunk(self, slot: Slot, data: bytes, box: Box) -> Chunk | None:
        chunk = decode_chunk(data, self._minecraft.dimension)
        if chunk is None:
            return None
        if (chunk.x, chunk.z) != slot.place:
            self._note_misplaced(slot)
            chunk = chunk._replace(x=slot.x, z=slot.z)
        cubes = _filled_cubes(chunk, self._table)
        filled, has_sky = frozenset(cubes), self._minecraft.has_sky(chunk)
        if self.stored is not None:
            wanted = box.in_units_of(SIDE)[1]
            self.stored._add_chunk(chunk, has_sky, [y for y in chunk.span if y in wanted], filled)
        if has_sky:
            self.contents.rules = MINECRAFT_RULES
        if self._with_payloads and (listed := chunk.entities):
            version = chunk.version or versions.NUMBERED
            parse = functools.partial(parse_chunk_entities, listed, slot.place, version)
            self.contents.payloads.add(Unparsed(parse, may_have_entity), chunk.box.overlap(box))
        self.filled[slot.place] = filled
        x, z = next(iter(self._waiting), slot.place)
        if (x >> 1, z >> 1) != (slot.x >> 1, slot.z >> 1):
            self._write_waiting(box)
        self._waiting[slot.place] = chunk.span, cubes
        chunk.blocks.clear()  # the chunk may be kept until its light is written
        return chunk

    def _note_misplaced(self, slot: Slot) -> None:
        path = self._minecraft.file_at(slot.region).path
        self.contents.add_warning(
            f"{path}: it has chunks that name other positions, as a renamed region does; they "
            "are placed by their slots, as in the game"
        )

    def _write_waiting(self, within: Box) -> None:
        """Stores the waiting chunks, which share one column of sections."""
        waiting, self._waiting = self._waiting, {}
        spans = {span for span, _ in waiting.values()}
        if len(waiting) == 4 and len(spans) == 1 and _is_aligned(span := spans.pop()):
            (x, z), quarters = min(waiting), [waiting[place][1] for place in sorted(waiting)]
            box = box_at(
                (x * SIDE, span.start * SIDE, z * SIDE), (2 * SIDE, len(span) * SIDE, 2 * SIDE)
            )
            self.contents.store.write_column(box, _whole_sections(quarters, span), within)
            return
        for (x, z), (span, cubes) in waiting.items():
            ids = np.zeros((SIDE, len(span), SIDE, SIDE), np.uint16)
            for y, cube in cubes.items():
                ids[:, y - span.start] = cube
            low = (x * SIDE, span.start * SIDE, z * SIDE)
            self.contents.store.write(low, ids.reshape(SIDE, -1, SIDE), within)


def _is_aligned(span: range) -> bool:
    return span.start % 2 == span.stop % 2 == 0


def _whole_sections(quarters: list[dict[int, Section]], span: range) -> list[Section]:
    """Joins the cubes of four chunks, by x and then z, into our sections, bottom first."""
    sections: list[Section] = [0] * (len(span) // 2)
    for bottom in {y & ~1 for cubes in quarters for y in cubes}:
        eighths = [cubes.get(y, 0) for cubes in quarters for y in (bottom, bottom + 1)]
        sections[(bottom - span.start) // 2] = _joined(eighths)
    return sections


def _joined(eighths: list[Section]) -> Section:
    """Takes a section's eighths by x, then z, then y."""
    if all(isinstance(cube, int) for cube in eighths) and len(set(eighths)) == 1:
        return eighths[0]
    cells = np.empty((2, SIDE) * 3, np.uint16)
    for (x, z, y), cube in zip(itertools.product((0, 1), repeat=3), eighths, strict=True):
        cells[x, :, y, :, z] = cube
    return cells.reshape(SECTION_SHAPE)


def _filled_cubes(chunk: Chunk, table: StateTable[State]) -> dict[int, Section]:
    """Returns the ids in each of a chunk's sections that holds a block."""
    if chunk.version < versions.PALETTES:
        cubes = _numbered_cubes(chunk, table)
    else:
        cubes = {}
        for y, blocks in chunk.blocks.items():
            assert isinstance(blocks, NamedBlocks)
            try:
                cubes[y] = _named_cube(blocks, chunk.version, table)
            except FormatError as error:
                raise placed(f"section {y}", error) from None
    return {y: cube for y, cube in cubes.items() if y in chunk.span and _has_blocks(cube)}


def _has_blocks(cube: Section) -> bool:
    return bool(cube if isinstance(cube, int) else cube.item(0) or cube.any())


def _named_cube(blocks: NamedBlocks, version: int, table: StateTable[State]) -> Section:
    ids = [table.id_of(upgraded(state, version)) for state in blocks.palette]
    if blocks.words is None:
        return ids[0]
    cube = np.empty(_CUBE, np.uint16)
    unpack_ids(blocks.words, version >= versions.PADDED_WORDS, ids, cube)
    return cube


def _numbered_cubes(chunk: Chunk, table: StateTable[State]) -> dict[int, Section]:
    """The column is decoded whole, since a door may stand across two sections."""
    if not chunk.blocks:
        return {}
    heights = range(min(chunk.blocks), max(chunk.blocks) + 1)
    air: NDArray[np.uint16] = np.zeros(_CUBE, np.uint16)
    codes = np.concatenate([np.asarray(chunk.blocks.get(y, air)) for y in heights], axis=1)
    cubes = np.split(ids_of_codes(codes, table.id_of), len(heights), axis=1)
    return dict(zip(heights, cubes, strict=True))
