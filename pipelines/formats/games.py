"""A folder of a game's regions as a source, whichever the game."""

import abc
import collections
import contextlib
import copy
import functools
import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from pipelines.formats.drafts import Draft, Selection, Tile
from pipelines.formats.game_drafts import GameDraft
from pipelines.formats.regions import CHUNKS_ACROSS, Region, Slot
from pipelines.formats.report import RelightReport
from pipelines.formats.source import Loader, Source
from pipelines.support.errors import (
    CutShortError,
    DefinitionError,
    FormatError,
    NewerVersionError,
    placed,
)
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import CellBox, Column, columns_around


class PlacedChunk(Protocol):
    @property
    def box(self) -> CellBox: ...


class Reading(NamedTuple):
    """What came of reading a chunk. With neither a chunk nor damage, it is unfinished."""

    slot: Slot | None  # None for a batch, or if the whole file is damaged
    chunk: Any = None
    damage: FormatError | None = None
    chunks: int = 1  # those that were read in a batch share one


class GameSource(Source):
    """The regions in one folder. A game's own kind also takes the paths of block definitions."""

    region_type: ClassVar[Any]
    holds_light = True

    def __init__(self, paths: Sequence[Path]) -> None:
        self.folder = paths[0].parent
        self._beside: list[Region] = []
        self._set_files([self.region_type(path) for path in paths])
        self.chunk_side = self.region_type.chunk_side
        self.region_side, self.halo = CHUNKS_ACROSS * self.chunk_side, self.chunk_side

    @abc.abstractmethod
    def decode(self, slot: Slot, data: bytes) -> PlacedChunk | None:
        """Returns None for a chunk that the game has not finished."""

    @abc.abstractmethod
    def loader(self, with_light: bool, with_payloads: bool = False) -> "GameLoader": ...

    @abc.abstractmethod
    def tile(self, draft: GameDraft, box: CellBox) -> Tile: ...

    def game_passes_over(self, reading: Reading) -> bool:
        """Returns whether the game would only warn of this damage, and go on without the chunk."""
        return False

    def regions(self) -> list[Column]:
        beside = {file.place for file in self._beside}
        return [place for place in self._files_at if place not in beside]

    def has_games_name(self, path: Path) -> bool:
        """Returns whether the game would look for a region under a file's name."""
        return bool(re.fullmatch(self.region_type.name_pattern, path.name))

    def for_lighting(self, sky: bool | None) -> Self:
        """Adds the regions beside a lone one, whose lamps shine into it."""
        super().for_lighting(sky)
        if len(self.files) > 1 or not self.has_games_name(self.files[0].path):
            return self
        (own,) = self.files
        around = (place for place in columns_around(own.place) if place != own.place)
        paths = (self.folder / self.region_type.name_at(place) for place in around)
        beside = [self.region_type(path) for path in paths if path.is_file()]
        wider = self._with_files(sorted([own, *beside], key=_path_of))
        wider._beside = beside
        return wider

    @contextlib.contextmanager
    def draft(self, region: Column, selection: Selection, report: RelightReport) -> Iterator[Draft]:
        with self.file_at(region).path.open("rb") as file:
            yield GameDraft(self, region, file, selection, report)

    def changed_since(self, time: float) -> set[Column]:
        return {chunk for file in self.files for chunk in file.changed_since(time)}

    def files_in(self, box: CellBox) -> list[Path]:
        return [file.path for file in self.files if file.box.meets(box)]

    def neighbours(self) -> list[Path]:
        return list(map(_path_of, self._beside))

    def near(self, region: Column) -> Self:
        around = (self._files_at.get(place, ()) for place in columns_around(region))
        return self._with_files(sorted((file for files in around for file in files), key=_path_of))

    def file_at(self, region: Column) -> Region:
        return self._files_at[region][-1]

    def find_bounds(self, within: CellBox) -> CellBox | None:
        edges = (self._outermost(within, axis, top) for axis in (0, 2) for top in (False, True))
        found = [box for box in edges if box]
        return functools.reduce(CellBox.hull, found) if found else None

    def _with_files(self, files: list[Region]) -> Self:
        fewer = copy.copy(self)
        fewer._set_files(files)
        return fewer

    def _set_files(self, files: list[Region]) -> None:
        self.files = files
        self._files_at: dict[Column, list[Region]] = {}
        for file in files:
            self._files_at.setdefault(file.place, []).append(file)

    def _outermost(self, within: CellBox, axis: int, top: bool) -> CellBox | None:
        """Reads rows of chunks from one end inwards, until it meets a finished one."""
        files = [file for file in self.files if file.box.meets(within)]
        for start in sorted({file.box.low[axis] for file in files}, reverse=top):
            in_line = [file for file in files if file.box.low[axis] == start]
            rows = range(start, start + self.region_side, self.chunk_side)
            for row in reversed(rows) if top else rows:
                low, high = list(within.low), list(within.high)
                low[axis], high[axis] = row, row + self.chunk_side
                strip = CellBox(tuple(low), tuple(high)).overlap(within)
                for reading in read_chunks(in_line, strip, self.decode):
                    if reading.chunk and reading.chunk.box.meets(within):
                        return reading.chunk.box.overlap(within)
        return None


class GameLoader(Loader):
    def __init__(self, source: GameSource) -> None:
        self._source = source

    @abc.abstractmethod
    def _load_chunk(self, slot: Slot, data: bytes, box: CellBox) -> PlacedChunk | None:
        """Loads the part of a chunk that is in the box; none of it if it is damaged."""

    def load(self, box: CellBox, progress: Progress = silent) -> None:
        total = 0 if progress is silent else self._count_chunks(box)
        cut_off = collections.defaultdict[Column, list[Reading]](list)
        done = 0
        for reading in self.load_chunks(box):
            if reading.slot and isinstance(reading.damage, CutShortError):
                cut_off[reading.slot.region].append(reading)
            elif reading.damage:
                self._leave_out(reading.damage, self._source.game_passes_over(reading))
            progress(done := done + reading.chunks, total)
        for first, *others in cut_off.values():
            assert first.damage is not None
            if others:  # that is no stray slot, but a copy or a download that did not finish
                more = f", and lacks {len(others):,} more chunks"
                self._leave_out(CutShortError(f"{first.damage}{more}"), is_as_the_game_does=False)
            else:
                self._leave_out(first.damage, self._source.game_passes_over(first))

    def _leave_out(self, damage: FormatError, is_as_the_game_does: bool) -> None:
        self._skip(damage, self._source.skips_damage or is_as_the_game_does)

    def load_chunks(self, box: CellBox, replaced: Mapping[Column, bytes] = {}) -> Iterator[Reading]:
        """Loads the sound chunks in the box, some from other bytes. Yields what came of each."""

        def load(slot: Slot, data: bytes) -> PlacedChunk | None:
            return self._load_chunk(slot, replaced.get(slot.place, data), box)

        return read_chunks(self._source.files, box, load)

    def _count_chunks(self, box: CellBox) -> int:
        total = 0
        for region in self._source.files:
            if region.box.meets(box):
                with region.path.open("rb") as file, contextlib.suppress(FormatError):
                    total += len(region.slots(file, box))
        return total


def read_chunks(
    regions: Sequence[Region],
    box: CellBox,
    decode: Callable[[Slot, bytes], PlacedChunk | None],
    sample: int = CHUNKS_ACROSS**2,
    only: Container[Column] | None = None,
) -> Iterator[Reading]:
    """Decodes the chunks that meet the box, or of each file an even `sample` of about so many."""
    for region in regions:
        if not region.box.meets(box):
            continue
        with region.path.open("rb") as file:
            try:
                slots = region.slots(file, box)
            except NewerVersionError:
                raise
            except FormatError as error:
                yield Reading(None, damage=error)
                continue
            slots = [slot for slot in slots if only is None or slot.place in only]
            slots = slots[:: len(slots) // sample or 1]
            # Chunks that share our sections come together, so few sections are half filled at once.
            for slot in sorted(slots, key=lambda slot: (slot.x >> 1, slot.z >> 1)):
                try:
                    reading = Reading(slot, decode(slot, region.inflate(file, slot)))
                except DefinitionError:
                    raise
                except FormatError as error:
                    place = f"{region.path}: chunk ({slot.x}, {slot.z})"
                    if isinstance(error, NewerVersionError):
                        raise placed(place, error) from None
                    reading = Reading(slot, damage=placed(place, error))
                yield reading


def _path_of(region: Region) -> Path:
    return region.path
