"""Finds where a world differs from its save, and refuses what the save cannot take."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SECTION_SHAPE, SIDE, UNLOADED
from pipelines.formats.drafts import Edited, Edits
from pipelines.formats.games import read_chunks
from pipelines.formats.losses import Losses
from pipelines.formats.minecraft import versions
from pipelines.formats.minecraft.chunk import SIDE as CHUNK_SIDE
from pipelines.formats.minecraft.chunk import Chunk
from pipelines.formats.minecraft.editing import KEEP, ChunkEdits, edit_chunk, fits_to_neighbours
from pipelines.formats.minecraft.entity_types import entity_type, is_games_own, needs_entity
from pipelines.formats.minecraft.legal import (
    first_version_of,
    in_full,
    spelled_for,
    survives_upgrade,
)
from pipelines.formats.minecraft.payload_steps import at_version
from pipelines.formats.minecraft.payloads import PLACEHOLDER, MinecraftPayload
from pipelines.formats.minecraft.points import outdate_points
from pipelines.formats.minecraft.spelling import State
from pipelines.formats.minecraft.upgrades import downgraded, upgraded
from pipelines.formats.minecraft.versions import UntranslatableError
from pipelines.formats.minecraft.writable import Precedents, checked_states, state_of, without_keys
from pipelines.formats.regions import region_of
from pipelines.support.errors import some_of
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import Cell, Column, Key, column_box, section_box
from pipelines.voxels.contents import Contents
from pipelines.voxels.payloads import Payload

if TYPE_CHECKING:
    from pipelines.formats.minecraft.source import MinecraftSource

Flags = NDArray[np.bool_]
Ids = NDArray[np.uint16]

_HALVES = (slice(CHUNK_SIDE), slice(CHUNK_SIDE, None))
_SELF_AND_SIDES = np.concatenate(
    [np.zeros((1, 3), int), np.eye(3, dtype=int), -np.eye(3, dtype=int)]
)


def find_edits(edited: Edited, source: MinecraftSource) -> Edits:
    """Reads the chunks under the edited sections again, one column of sections at a time."""
    finder = _Finder(edited, source)
    for column, keys in itertools.groupby(sorted(edited.sections, key=_column_of), _column_of):
        finder.compare_column(column, list(keys))
    return finder.finish()


def _column_of(key: Key) -> Column:
    return key[0], key[2]


class _Table:
    """What the comparison needs to know of each id, as arrays.

    Args:
        blocks: By id.
        numbers: Numbers states and names, alike for all tables and however they are spelled.
    """

    def __init__(self, blocks: Sequence[Block], numbers: dict[State | str, int]) -> None:
        self.blocks, self._numbers = blocks, numbers
        self._as_kept: dict[int, NDArray[np.int32]] = {}
        self.state, self.name = np.full((2, UNLOADED + 1), -1, np.int32)
        self.has_entity, self.connects = np.zeros((2, UNLOADED + 1), bool)
        for block_id, block in enumerate(blocks):
            state = in_full(state_of(block))
            self.state[block_id] = numbers.setdefault(state, len(numbers))
            self.name[block_id] = numbers.setdefault(state.name, len(numbers))
            self.has_entity[block_id] = entity_type(state.name) is not None
            self.connects[block_id] = fits_to_neighbours(state.name)

    def states_as_kept(self, version: int) -> NDArray[np.int32]:
        """Returns the number of the state that each id reads back as from a chunk of a version."""
        if version not in self._as_kept:
            numbers = self._as_kept[version] = self.state.copy()
            for block_id, block in enumerate(self.blocks):
                state = in_full(upgraded(downgraded(state_of(block), version), version))
                numbers[block_id] = self._numbers.setdefault(state, len(self._numbers))
        return self._as_kept[version]


class _Pending:
    """A chunk's changes so far. Its cubes hold the world's ids, or `KEEP`."""

    def __init__(self) -> None:
        self.cubes: dict[int, Ids] = {}
        self.renamed: dict[int, Flags] = {}
        self.entities: dict[Cell, MinecraftPayload | None] = {}
        self.to_fit: set[Cell] = set()


class _Finder:
    def __init__(self, edited: Edited, source: MinecraftSource) -> None:
        self._edited, self._source, self._writable = edited, source, set(source.regions())
        self._numbers: dict[State | str, int] = {}
        self._own = _Table(edited.blocks, self._numbers)
        self._precedents = Precedents(edited.blocks[: edited.states_read])
        self._pending = collections.defaultdict[Column, _Pending](_Pending)
        self._is_written = np.zeros(UNLOADED + 1, bool)
        self._losses, self._inexact = Losses(), set[str]()
        self._cells = self._payloads = self._overwritten = 0

    def compare_column(self, column: Column, keys: list[Key]) -> None:
        near = self._source.near(region_of((2 * column[0], 2 * column[1])))
        loader = near.loader(with_light=False, with_payloads=True)
        loader.in_batches = False
        readings = list(loader.load_chunks(column_box(column, SIDE)))
        chunks = {slot.place: chunk for slot, chunk, *_ in readings if slot and chunk}
        self._precedents.add(loader.contents.blocks)
        saved = _Table(loader.contents.blocks, self._numbers)
        for key in keys:
            self._compare_section(key, loader.contents, saved, chunks)

    def finish(self) -> Edits:
        written = {n: self._edited.blocks[n] for n in np.flatnonzero(self._is_written).tolist()}
        states = checked_states(written, self._precedents, trusts_states=True)
        chunks, damage = dict[Column, bytes](), list[str]()
        for place, pending in sorted(self._pending.items()):
            chunk = self._read(place)
            if chunk and _why_not_editable(chunk, chunk.span.start, self._writable) is None:
                data = edit_chunk(chunk, self._edits_for(chunk, pending, states))
                if pending.cubes or data != chunk.data:
                    chunks[place] = data
        if self._inexact:
            self._losses.remarks.append(
                f"the game will change {some_of(self._inexact)} as it upgrades the old chunks that "
                "they lie in; visit those first to keep such states"
            )
        renamed = {place: each.renamed for place, each in self._pending.items() if each.renamed}
        return Edits(
            chunks=chunks,
            edited={place for place, each in self._pending.items() if each.cubes or each.entities},
            other_files=outdate_points(self._source.points_folder, renamed, damage),
            cells=self._cells,
            payloads=self._payloads,
            overwritten=self._overwritten,
            losses=self._losses,
            damage=damage,
        )

    def _compare_section(
        self, key: Key, contents: Contents, saved: _Table, chunks: dict[Column, Chunk]
    ) -> None:
        own = np.broadcast_to(np.uint16(self._edited.sections[key]), SECTION_SHAPE)
        theirs = np.broadcast_to(np.uint16(contents.store.section(key)), SECTION_SHAPE)
        is_unread = np.broadcast_to(self._edited.unread.get(key, False), SECTION_SHAPE)
        is_known = (own != UNLOADED) & ~(is_unread & (own == 0))
        is_changed = is_known & (self._own.state[own] != saved.state[theirs])
        is_renamed = self._own.name[own] != saved.name[theirs]
        for place, y, where in _eighths(key):
            if (chunk := chunks.get(place)) and y not in chunk.span:
                is_changed[where] &= own[where] != 0  # air above or below a chunk changes nothing
            if chunk and is_changed[where].any():  # nor does a state that it can only come near
                as_kept = self._own.states_as_kept(chunk.version)
                is_changed[where] &= as_kept[own[where]] != saved.state[theirs[where]]
            if is_changed[where].any():
                self._check_place(chunk, y, _first_cell(key, is_changed, where))
                self._pending[place].cubes[y] = np.where(is_changed[where], own[where], KEEP)
                self._pending[place].renamed[y] = is_changed[where] & is_renamed[where]
        self._is_written[own[is_changed]] = True
        self._cells += int(is_changed.sum())

        low = section_box(key).low
        self._list_to_fit(
            np.argwhere(is_changed & (self._own.connects[own] | saved.connects[theirs])) + low
        )
        retyped = np.argwhere(is_changed & (self._own.has_entity[own] | saved.has_entity[theirs]))
        ours, kept = self._edited.payloads[key], contents.payloads.in_section(key)
        for cell in {*map(tuple, (retyped + low).tolist()), *ours, *kept}:
            inner = tuple(part % SIDE for part in cell)
            if is_known[inner] and theirs[inner] != UNLOADED:
                old, new = saved.blocks[theirs[inner]], self._own.blocks[own[inner]]
                wanted = ours.get(cell)
                if wanted is None and is_unread[inner] and cell in kept:
                    wanted = kept[cell].after_edit(old, new)
                chunk = chunks[_chunk_of(cell)]
                self._compare_payload(cell, chunk, (old, new), kept.get(cell), wanted)

    def _compare_payload(
        self,
        cell: Cell,
        chunk: Chunk,
        blocks: tuple[Block, Block],
        saved: Payload | None,
        wanted: Payload | None,
    ) -> None:
        """Notes a cell's new entity, if the save's will not do."""
        old, new = blocks
        if wanted == saved and (saved or entity_type(old.name) == entity_type(new.name)):
            return
        carried = self._carried(wanted, new, cell, chunk.version)
        if carried == saved and (saved or entity_type(old.name) == entity_type(new.name)):
            return
        self._check_place(chunk, cell[1] // CHUNK_SIDE, cell)
        self._payloads += carried is not None
        self._overwritten += isinstance(saved, MinecraftPayload) and not saved.is_empty()
        if carried is None and needs_entity(new.name, chunk.version):
            carried = MinecraftPayload(PLACEHOLDER, chunk.version, b"\0")
        self._pending[_chunk_of(cell)].entities[cell] = carried

    def _carried(
        self, payload: Payload | None, block: Block, cell: Cell, version: int
    ) -> MinecraftPayload | None:
        """Returns a payload in a chunk's form. One that cannot go there is a loss."""
        try:
            if payload is None:
                return None
            if not isinstance(payload, MinecraftPayload):
                raise UntranslatableError("it is another game's")
            if not payload.type and not is_games_own(block.name) and not payload.is_empty():
                raise UntranslatableError("its file does not tell its type")
            # One from before 1.13 has an old name for its type, and is a loss if it holds anything.
            carried = payload.fits(block) or payload.version < versions.PALETTES
            if not carried and not payload.is_empty():
                raise UntranslatableError(
                    f"they are of a {payload.type}, which the game would drop"
                )
            return at_version(payload, version) if carried and payload.type else None
        except UntranslatableError as error:
            self._losses.add(f"the contents of {block.name}", cell, str(error))
            return None

    def _list_to_fit(self, cells: NDArray[np.intp]) -> None:
        for cell in (cells[:, None] + _SELF_AND_SIDES).reshape(-1, 3).tolist():
            self._pending[_chunk_of(cell)].to_fit.add(tuple(cell))

    def _check_place(self, chunk: Chunk | None, y: int, cell: Cell) -> None:
        if why := _why_not_editable(chunk, y, self._writable):
            raise ValueError(f"the edit at {cell} lies {why}, or leave it out with `unload`")

    def _read(self, place: Column) -> Chunk | None:
        files = self._source.near(region_of(place)).files
        readings = read_chunks(files, column_box(place, CHUNK_SIDE), self._source.decode)
        return next((reading.chunk for reading in readings), None)

    def _edits_for(self, chunk: Chunk, pending: _Pending, states: dict[int, State]) -> ChunkEdits:
        ids = [n for n in np.unique([*pending.cubes.values()]).tolist() if n != KEEP]
        places = np.full(UNLOADED + 1, KEEP, np.uint16)
        places[ids] = np.arange(len(ids))
        return ChunkEdits(
            states=[self._spell(n, states[n], chunk, pending) for n in ids],
            sections={y: places[cube] for y, cube in pending.cubes.items()},
            entities=pending.entities,
            to_fit=pending.to_fit,
        )

    def _spell(self, block_id: int, state: State, chunk: Chunk, pending: _Pending) -> State:
        """Spells a state so that the game's upgrade of its chunk gives it back."""
        game = max(self._source.dimension.game_version, chunk.version)
        if in_full(state) not in self._precedents.states:
            _check_known_to_game(state, game)
        if keys := self._precedents.unseen_keys(state):
            state, why = without_keys(state, keys), "the save's game has no such property"
            for y, cube in pending.cubes.items():
                corner = np.multiply((chunk.x, y, chunk.z), CHUNK_SIDE)
                for cell in (np.argwhere(cube == block_id) + corner).tolist():
                    self._losses.add(f"the {min(keys)} of {state.name}", tuple(cell), why)
        if not survives_upgrade(state, chunk.version, game):
            self._inexact.add(state.short)
        return spelled_for(state, chunk.version, game)


def _chunk_of(cell: Sequence[int]) -> Column:
    return cell[0] // CHUNK_SIDE, cell[2] // CHUNK_SIDE


def _eighths(key: Key) -> Iterator[tuple[Column, int, tuple[slice, ...]]]:
    """Yields the game's sections within one of ours: the chunk, the y, and where each lies."""
    for halves in itertools.product((0, 1), repeat=3):
        x, y, z = (2 * part + half for part, half in zip(key, halves, strict=True))
        yield (x, z), y, tuple(_HALVES[half] for half in halves)


def _first_cell(key: Key, flags: Flags, where: tuple[slice, ...]) -> Cell:
    within = np.unravel_index(flags[where].argmax(), flags[where].shape)
    starts = [part.start or 0 for part in where]
    return tuple((np.add(within, starts) + section_box(key).low).tolist())


def _why_not_editable(chunk: Chunk | None, y: int, regions: set[Column]) -> str | None:
    if chunk is None or not chunk.is_finished:
        return "outside the save's finished chunks; visit the place in the game first"
    if region_of((chunk.x, chunk.z)) not in regions:
        return "outside the region that was opened; open its folder"
    if chunk.version < versions.MODERN_LIGHT:
        return "in a chunk from before 1.14; have a newer game upgrade it first"
    if y not in chunk.span:
        return (
            f"beyond its chunk's height of {chunk.box.low[1]} to {chunk.box.high[1] - 1}; move it"
        )
    return None


def _check_known_to_game(state: State, game_version: int) -> None:
    """Refuses a state of which the game would make air, or drop a property."""
    as_it_has_it = upgraded(downgraded(state, game_version), game_version)
    first = first_version_of(as_it_has_it, with_defaults=False)
    if first > max(game_version, versions.OLDEST_WRITTEN):
        raise ValueError(
            f"the save's game (DataVersion {game_version}) is older than {state.short} "
            f"(DataVersion {first}); use other blocks, or open the save in a newer game first"
        )
