"""Finds where a world differs from its save, and refuses what the save cannot take."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SECTION_SHAPE, SIDE, UNLOADED
from pipelines.formats.drafts import Edited, Edits
from pipelines.formats.minecraft import versions
from pipelines.formats.minecraft.chunk import SIDE as CHUNK_SIDE
from pipelines.formats.minecraft.chunk import Chunk, Stage
from pipelines.formats.minecraft.editing import KEEP, ChunkEdits, edit_chunk
from pipelines.formats.minecraft.points import outdate_points
from pipelines.formats.minecraft.spelling import (
    State,
    first_version_of_name,
    in_full,
    make_state,
    respelled,
)
from pipelines.formats.minecraft.writable import ADVICE, AIR_STATE, state_of
from pipelines.formats.regions import Slot
from pipelines.support.errors import some_of
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import Column, Key, column_box, section_box

if TYPE_CHECKING:
    from pipelines.formats.minecraft.source import MinecraftSource

_HALVES = (slice(CHUNK_SIDE), slice(CHUNK_SIDE, None))


def find_edits(edited: Edited, source: MinecraftSource) -> Edits:
    """Reads the chunks under the edited sections again, one column of sections at a time."""
    finder = _Finder(edited, source)
    for column, keys in itertools.groupby(sorted(edited.sections, key=_column_of), _column_of):
        finder.add_column(column, list(keys))
    return finder.finish()


def _column_of(key: Key) -> Column:
    return key[0], key[2]


class _Finder:
    def __init__(self, edited: Edited, source: MinecraftSource) -> None:
        self._edited, self._source = edited, source
        self._numbers: dict[object, int] = {}  # of states and of names, however they are spelled
        self._own = self._numbered(edited.blocks)
        self._cubes: dict[Column, dict[int, NDArray[np.uint16]]] = {}
        self._is_written = np.zeros(UNLOADED + 1, bool)
        self._data: dict[Column, bytes] = {}
        self._names_in_save: set[str] = set()
        self._cells = 0

    def add_column(self, column: Column, keys: list[Key]) -> None:
        loader = self._source.near(_region_of(column, self._source)).loader(with_light=False)
        readings = list(loader.load_chunks(column_box(column, SIDE)))
        chunks = {slot.place: chunk for slot, chunk, _ in readings if slot and chunk}
        self._names_in_save.update(block.name for block in loader.contents.blocks)
        saved = self._numbered(loader.contents.blocks)
        for key in keys:
            own, theirs = (
                np.broadcast_to(section, SECTION_SHAPE)
                for section in (self._edited.sections[key], loader.contents.store.section(key))
            )
            is_changed = (own != UNLOADED) & (self._own[0][own] != saved[0][theirs])
            for place, y, where in _eighths(key):
                # Air above or below a chunk changes nothing.
                if (chunk := chunks.get(place)) and y not in chunk.span:
                    is_changed[where] &= own[where] != 0
                if is_changed[where].any():
                    _check_place(chunk, y, _first_cell(key, is_changed, where))
                    cube = np.where(is_changed[where], own[where], KEEP).astype(np.uint16)
                    self._cubes.setdefault(place, {})[y] = cube
                    self._data[place] = chunks[place].data
            self._check_air(key, is_changed & (own == 0))
            self._is_written[own[is_changed]] = True
            self._cells += int(is_changed.sum())

    def finish(self) -> Edits:
        blocks, ids = self._edited.blocks, np.flatnonzero(self._is_written).tolist()
        found = {n: state_of(blocks[n], blocks[n].name in self._names_in_save) for n in ids}
        if refused := {str(blocks[n]) for n, state in found.items() if state is None}:
            raise ValueError(f"the game has no {some_of(refused)}; {ADVICE}")
        states = [state for state in found.values() if state]
        _check_known_to_game(states, self._source.dimension.game_version)
        places = np.full(UNLOADED + 1, KEEP, np.uint16)
        places[ids] = np.arange(len(ids))
        chunks, damage = {}, list[str]()
        for place, cubes in self._cubes.items():
            chunk = self._source.decode(Slot(*place, offset=0), self._data[place])
            assert chunk is not None
            sections = {y: places[cube] for y, cube in cubes.items()}
            chunks[place] = edit_chunk(chunk, ChunkEdits(states, sections))
        renamed = {
            place: dict.fromkeys(cubes, frozenset[Key]()) for place, cubes in self._cubes.items()
        }
        others = outdate_points(self._source.points_folder, renamed, damage)
        return Edits(chunks, set(chunks), others, self._cells, damage)

    def _numbered(self, blocks: Sequence[Block]) -> NDArray[np.int32]:
        """Returns by id a number for each block's state, and one for its name. Unloaded is -1."""
        numbers = np.full((2, UNLOADED + 1), -1, np.int32)
        for block_id, block in enumerate(blocks):
            state = (
                AIR_STATE if block.is_air else _in_full(make_state(block.name, block.properties))
            )
            for row, key in enumerate((state, state.name)):
                numbers[row, block_id] = self._numbers.setdefault(key, len(self._numbers))
        return numbers

    def _check_air(self, key: Key, is_cleared: NDArray[np.bool_]) -> None:
        """A paste without its air must not dig where the world did not know what lay there."""
        box = section_box(key)
        if key in self._edited.guessed:
            if box.meets(self._edited.opened):
                is_cleared[box.overlap(self._edited.opened).index_in(box)] = False
            if is_cleared.any():
                raise ValueError(
                    f"a paste filled {_first_cell(key, is_cleared, np.s_[:, :, :])} with air, as "
                    "it lies beyond the box that was opened; open a box that holds the whole paste"
                )


_in_full = functools.lru_cache(maxsize=1 << 15)(in_full)


def _region_of(column: Column, source: MinecraftSource) -> Column:
    return column[0] * SIDE // source.region_side, column[1] * SIDE // source.region_side


def _eighths(key: Key) -> Iterator[tuple[Column, int, tuple[slice, ...]]]:
    """Yields the game's sections within one of ours: the chunk, the y, and where each lies."""
    for halves in itertools.product((0, 1), repeat=3):
        x, y, z = (2 * part + half for part, half in zip(key, halves, strict=True))
        yield (x, z), y, tuple(_HALVES[half] for half in halves)


def _first_cell(key: Key, flags: NDArray[np.bool_], where: tuple[slice, ...]) -> tuple[int, ...]:
    within = np.unravel_index(flags[where].argmax(), flags[where].shape)
    starts = [part.start or 0 for part in where]
    return tuple((np.add(within, starts) + section_box(key).low).tolist())


def _check_place(chunk: Chunk | None, y: int, cell: tuple[int, ...]) -> None:
    if chunk is None or chunk.stage is not Stage.FINISHED:
        why = "outside the save's finished chunks; visit the place in the game first"
    elif chunk.version < versions.MODERN_LIGHT:
        why = "in a chunk from before 1.14; have a newer game upgrade it first"
    elif y not in chunk.span:
        why = f"beyond its chunk's height of {chunk.box.low[1]} to {chunk.box.high[1] - 1}; move it"
    else:
        return
    raise ValueError(f"the edit at {cell} lies {why}, or leave it out with `unload`")


def _check_known_to_game(states: Sequence[State], game_version: int) -> None:
    """The game makes air of a name that it lacks."""
    names = {respelled(state, game_version).name for state in states} if game_version else set()
    if newer := {name for name in names if first_version_of_name(name) > game_version}:
        raise ValueError(
            f"the save's game (DataVersion {game_version}) is older than {some_of(newer)}; use "
            "other blocks, or open the save in a newer game first"
        )
