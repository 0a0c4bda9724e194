"""Reads Minecraft regions into a world's contents."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from jaxcore import Sky
from pipelines.errors import FormatError
from pipelines.formats.binary import to_xyz
from pipelines.formats.block_table import read_block_table
from pipelines.formats.minecraft import states
from pipelines.formats.minecraft.chunk import SIDE, Chunk, decode_chunk
from pipelines.formats.minecraft.light import MinecraftLight
from pipelines.formats.minecraft.region import SUFFIX, MinecraftRegion
from pipelines.formats.minecraft.states import State
from pipelines.formats.regions import Slot, read_chunks
from pipelines.lighting.rules import MINECRAFT_RULES
from pipelines.progress import Progress
from pipelines.world.block import Block
from pipelines.world.boxes import Box, section_box
from pipelines.world.contents import Contents, StateTable
from pipelines.world.store import BlockStore

__all__ = ["SUFFIX", "read"]

_DIMENSIONS_WITHOUT_SKY = {"DIM-1", "DIM1", "the_nether", "the_end"}


def read(paths: Sequence[Path], sources: Sequence[Path], box: Box, progress: Progress) -> Contents:
    has_sky = paths[0].resolve().parent.parent.name not in _DIMENSIONS_WITHOUT_SKY
    store, stored = BlockStore(), MinecraftLight(has_sky)
    air, _ = states.define(states.parse_state("air"))
    table = StateTable(air, functools.partial(_define, _read_overrides(sources)))

    def add_chunk(slot: Slot, data: bytes) -> None:
        chunk = decode_chunk(data)
        if chunk is None:
            return
        if not slot.holds(chunk.x, chunk.z):
            raise FormatError(f"its slot holds the chunk ({chunk.x}, {chunk.z}) instead")
        ids = _ids_of(chunk, table)
        store.write((chunk.x * SIDE, chunk.span.start * SIDE, chunk.z * SIDE), ids, box)
        boxes = {y: section_box((chunk.x, y, chunk.z), SIDE) for y in chunk.span}
        filled = np.flatnonzero(ids.reshape(SIDE, len(chunk.span), -1).any(axis=(0, 2)))
        stored._add_chunk(
            chunk,
            read=[y for y in chunk.span if not boxes[y].overlap(box).is_empty],
            filled={chunk.span[place] for place in filled.tolist()},
        )

    read_chunks([MinecraftRegion(path) for path in paths], box, add_chunk, progress)
    rules = MINECRAFT_RULES if has_sky else dataclasses.replace(MINECRAFT_RULES, sky=Sky.NONE)
    return Contents(store, table.blocks, rules, "minecraft", "seamless", stored, table.unknown)


def _ids_of(chunk: Chunk, table: StateTable[State]) -> NDArray[np.uint16]:
    ids = np.zeros((SIDE, len(chunk.span), SIDE, SIDE), np.uint16)
    for y, (palette, cells) in chunk.blocks.items():
        palette_ids = np.array([table.id_of(state) for state in palette], np.uint16)
        section = palette_ids[0] if cells is None else to_xyz(palette_ids.take(cells), SIDE)
        ids[:, y - chunk.span.start] = section
    return ids.reshape(SIDE, -1, SIDE)


def _read_overrides(sources: Sequence[Path]) -> dict[str, list[tuple[State, Block]]]:
    """Returns the rows of users' tables by block name, in order."""
    overrides: dict[str, list[tuple[State, Block]]] = {}
    for source in sources:
        if source.suffix.lower() != ".json":
            raise FormatError(f"{source}: a Minecraft world takes its blocks from a .json table")
        for text, row in read_block_table(source).blocks.items():
            try:
                pattern = states.parse_state(text)
            except ValueError as error:
                raise FormatError(f"{source}: {error}") from error
            overrides.setdefault(pattern.name, []).append((pattern, row))
    return overrides


def _define(
    overrides: dict[str, list[tuple[State, Block]]], state: State
) -> tuple[Block, str | None]:
    try:
        block, unknown = states.define(state)
    except ValueError as error:
        raise FormatError(str(error)) from error
    for pattern, row in overrides.get(state.name, []):
        if set(pattern.properties) <= set(state.properties):
            block = dataclasses.replace(
                block, opacity=row.opacity, light=row.light, colour=row.colour
            )
            unknown = None
    return block, unknown
