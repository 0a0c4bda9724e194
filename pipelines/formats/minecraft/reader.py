"""Reads Minecraft regions into a world's contents."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from jaxcore import Sky
from pipelines.formats.games import GameLoader, Reading, read_chunks
from pipelines.formats.minecraft import states, versions
from pipelines.formats.minecraft.batch import (
    ABSENT,
    AWAITING_DEPTH,
    DECLINED,
    HEIGHTS,
    UNFINISHED,
    Batch,
)
from pipelines.formats.minecraft.chunk import (
    SIDE,
    Chunk,
    Listing,
    NamedBlocks,
    Stage,
    decode_chunk,
    engine_of,
    span_of,
)
from pipelines.formats.minecraft.entity_types import may_have_entity
from pipelines.formats.minecraft.indices import unpack_ids
from pipelines.formats.minecraft.light import MinecraftLight, light_in_chunk, light_in_file
from pipelines.formats.minecraft.numbered import ids_of_codes
from pipelines.formats.minecraft.payloads import parse_chunk_entities
from pipelines.formats.minecraft.region import MinecraftRegion, RegionIndex
from pipelines.formats.minecraft.spelling import AIR_STATE, State
from pipelines.formats.minecraft.table import CHUNK_ROW, row_of
from pipelines.formats.minecraft.upgrades import upgraded
from pipelines.formats.native import library
from pipelines.formats.regions import Slot
from pipelines.support.errors import FormatError, placed
from pipelines.voxels.boxes import CellBox, Column, Section, box_at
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

# All that decides a chunk's height, and who takes it as lit. Few chunks differ in these.
_KIND_OF_CHUNK = (
    *("outcome", "version", "floor", "lowest", "highest", "listed"),
    *("light_flag", "paper_version", "stores_sky"),
)


class MinecraftLoader(GameLoader):
    """Gathers chunks, four of which make one column of our sections.

    Attributes:
        in_batches: Whether the native code reads what it can. Such chunks get no `Reading` each.
        batches: The native batches, if they are to be kept for writing. Otherwise it is None.
        unfinished: `[n, 2]` places of the unfinished chunks that were read in batches.
    """

    def __init__(
        self, source: MinecraftSource, stored: MinecraftLight | None, with_payloads: bool = False
    ) -> None:
        super().__init__(source)
        self.stored, self._minecraft, self._with_payloads = stored, source, with_payloads
        self.in_batches = library.has_libdeflate()
        self.batches: list[Batch] | None = None
        self.unfinished = np.empty((0, 2), np.int32)
        self._rows = [np.empty(0, CHUNK_ROW)]
        self._table = table = StateTable(states.define(AIR_STATE)[0], source.define.value)
        rules = MINECRAFT_RULES if source.has_sky(None) else _RULES_WITHOUT_SKY
        self.contents = Contents(
            BlockStore(), table.blocks, rules, _FORMAT, "seamless", stored, table.unknown
        )

    def chunks(self) -> np.ndarray:
        """Returns a `CHUNK_ROW` for each chunk whose blocks were read."""
        return np.concatenate(self._rows)

    def load_chunks(self, box: CellBox, replaced: Mapping[Column, bytes] = {}) -> Iterator[Reading]:
        def load(slot: Slot, data: bytes) -> Chunk | None:
            return self._load_chunk(slot, replaced.get(slot.place, data), box)

        for region in self._minecraft.files:
            assert isinstance(region, MinecraftRegion)
            index = region.read_stretch(box) if self.in_batches and region.box.meets(box) else None
            if index is None:
                yield from read_chunks([region], box, load)
                continue
            declined = self._load_batch(index, box, replaced)
            yield Reading(None, chunks=len(index.offsets) - len(declined))
            if declined:
                yield from read_chunks([region], box, load, only=declined)

    def _load_batch(
        self, index: RegionIndex, box: CellBox, replaced: Collection[Column]
    ) -> set[Column]:
        """Loads what the native code can read, and returns the places of the other chunks."""
        places, offsets = index.places, index.offsets
        if replaced:
            offsets = np.where([(x, z) in replaced for x, z in places.tolist()], -1, offsets)
        batch = Batch(index.stored, offsets, self._id_of)
        outcomes = batch.summaries["outcome"]
        self.unfinished = np.concatenate([self.unfinished, places[outcomes == UNFINISHED]])
        numbers = np.flatnonzero(outcomes > UNFINISHED)
        if len(numbers):
            rows = self._rows_of(batch, numbers, places[numbers])
            batch.place(self.contents.store, rows, box)
            self._add_rows(rows)
            if self.stored is not None:
                find = functools.partial(light_in_file, index.stored, self._minecraft.dimension)
                self.stored._add(rows, box, find, offsets[numbers].tolist())
            if self._with_payloads:
                for row in rows[batch.summaries["entities_end"][numbers] > 0]:
                    self._add_payloads(batch.entities_of(row["number"]), row, box)
            if self.batches is not None:
                self.batches.append(batch)
        return set(map(tuple, places[outcomes == DECLINED].tolist()))

    def _rows_of(self, batch: Batch, numbers: NDArray[np.intp], places: np.ndarray) -> np.ndarray:
        summaries, rows = batch.summaries[numbers], np.zeros(len(numbers), CHUNK_ROW)
        rows["x"], rows["z"], rows["number"] = *places.T, numbers
        if np.any(np.c_[summaries["x"], summaries["z"]] != places):
            self._note_misplaced(Slot(int(places[0, 0]), int(places[0, 1]), offset=0))
        rows["batch"], rows["version"] = len(self.batches or ()), summaries["version"]
        rows["is_finished"] = summaries["outcome"] != AWAITING_DEPTH
        columns = np.stack([summaries[name] for name in _KIND_OF_CHUNK], axis=1)
        kinds, own = np.unique(columns, axis=0, return_inverse=True)
        described = np.array([self._describe(*kind) for kind in kinds.tolist()])[own.ravel()]
        rows["bottom"], rows["top"], rows["is_lit"], rows["has_sky"] = described.T
        is_within = (rows["bottom"][:, None] <= HEIGHTS) & (rows["top"][:, None] > HEIGHTS)
        rows["is_filled"] = batch.is_filled[numbers] & is_within
        rows["has_flag"] = summaries["light_flag"] != ABSENT
        rows["has_arrays"] = (
            summaries["has_block_arrays"] | summaries["has_sky_arrays"] & rows["has_sky"]
        )
        return rows

    def _describe(self, *kind: int) -> tuple[int, int, bool, bool]:
        """Returns the bottom and the top of a kind of chunk, whether it is lit, and has sky."""
        outcome, version, floor, lowest, highest, listed, flag, paper, stores_sky = (
            None if value == ABSENT else value for value in kind
        )
        assert version is not None
        stage = Stage.AWAITING_DEPTH if outcome == AWAITING_DEPTH else Stage.FINISHED
        listing = Listing(floor, lowest or 0, highest or 0, listed or 0)
        span = span_of(listing, stage, self._minecraft.dimension.sections_at(version))
        is_lit = engine_of(stage, version, flag, paper) is not None
        return span.start, span.stop, is_lit, self._minecraft.has_sky(version, bool(stores_sky))

    def _load_chunk(self, slot: Slot, data: bytes, box: CellBox) -> Chunk | None:
        chunk = decode_chunk(data, self._minecraft.dimension)
        if chunk is None:
            return None
        if (chunk.x, chunk.z) != slot.place:
            self._note_misplaced(slot)
            chunk = chunk._replace(x=slot.x, z=slot.z)
        cubes = self._filled_cubes(chunk)
        has_sky = self._minecraft.has_sky(chunk.version, chunk.stores_sky)
        rows = row_of(chunk, cubes.keys(), has_sky)
        if self.stored is not None:
            light = light_in_chunk(chunk, has_sky)
            rows["has_arrays"] = bool(light.sky or light.block)
            self.stored._add(rows, box, None, [light])
        if self._with_payloads and (listed := chunk.entities):
            self._add_payloads(listed, rows[0], box)
        ids = np.zeros((SIDE, len(chunk.span), SIDE, SIDE), np.uint16)
        for y, cube in cubes.items():
            ids[:, y - chunk.span.start] = cube
        self.contents.store.write(chunk.box.low, ids.reshape(chunk.box.shape), box)
        self._add_rows(rows)
        chunk.blocks.clear()  # the chunk may be kept until its light is written
        return chunk

    def _id_of(self, state: State, version: int) -> int:
        return self._table.id_of(upgraded(state, version))

    def _add_rows(self, rows: np.ndarray) -> None:
        self._rows.append(rows)
        versions_met = self.contents.data_version, self._minecraft.dimension.game_version
        self.contents.data_version = max(*versions_met, int(rows["version"].max()))
        if rows["has_sky"].any():
            self.contents.rules = MINECRAFT_RULES

    def _add_payloads(self, listed: bytes, row: np.void, box: CellBox) -> None:
        x, z, bottom, top, version = row[["x", "z", "bottom", "top", "version"]].item()
        parse = functools.partial(
            parse_chunk_entities, listed, (x, z), version or versions.NUMBERED
        )
        own = box_at((x * SIDE, bottom * SIDE, z * SIDE), (SIDE, (top - bottom) * SIDE, SIDE))
        self.contents.payloads.add(Unparsed(parse, may_have_entity), own.overlap(box))

    def _note_misplaced(self, slot: Slot) -> None:
        path = self._minecraft.file_at(slot.region).path
        self.contents.add_warning(
            f"{path}: it has chunks that name other positions, as a renamed region does; they "
            "are placed by their slots, as in the game"
        )

    def _filled_cubes(self, chunk: Chunk) -> dict[int, Section]:
        """Returns the ids in each of a chunk's sections that holds a block."""
        if chunk.version < versions.PALETTES:
            cubes = _numbered_cubes(chunk, self._table)
        else:
            cubes = {}
            for y, blocks in chunk.blocks.items():
                assert isinstance(blocks, NamedBlocks)
                try:
                    cubes[y] = self._named_cube(blocks, chunk.version)
                except FormatError as error:
                    raise placed(f"section {y}", error) from None
        return {y: cube for y, cube in cubes.items() if y in chunk.span and np.any(cube)}

    def _named_cube(self, blocks: NamedBlocks, version: int) -> Section:
        ids = [self._id_of(state, version) for state in blocks.palette]
        if blocks.words is None:
            return ids[0]
        return unpack_ids(blocks.words, version >= versions.PADDED_WORDS, ids)


def _numbered_cubes(chunk: Chunk, table: StateTable[State]) -> dict[int, Section]:
    """Decodes the sections of a chunk from before 1.13.

    The column is decoded whole, since a door may stand across two sections.
    """
    if not chunk.blocks:
        return {}
    heights = range(min(chunk.blocks), max(chunk.blocks) + 1)
    air: NDArray[np.uint16] = np.zeros(_CUBE, np.uint16)
    codes = np.concatenate([np.asarray(chunk.blocks.get(y, air)) for y in heights], axis=1)
    cubes = np.split(ids_of_codes(codes, table.id_of), len(heights), axis=1)
    return dict(zip(heights, cubes, strict=True))
