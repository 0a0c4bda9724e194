"""One dimension of a Minecraft save, as a source that takes light and edits."""

import copy
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from pipelines.formats.drafts import Edited, Edits
from pipelines.formats.game_drafts import GameDraft
from pipelines.formats.games import GameSource, Reading, read_chunks
from pipelines.formats.minecraft import points, saves
from pipelines.formats.minecraft.changes import find_edits
from pipelines.formats.minecraft.chunk import SIDE, Chunk, decode_chunk
from pipelines.formats.minecraft.definitions import definer
from pipelines.formats.minecraft.dimensions import DEEP_SECTIONS, SkyIn, read_dimension
from pipelines.formats.minecraft.light import MinecraftLight
from pipelines.formats.minecraft.reader import MinecraftLoader
from pipelines.formats.minecraft.region import MinecraftRegion
from pipelines.formats.minecraft.tile import MinecraftTile
from pipelines.formats.regions import Slot, region_of
from pipelines.support.errors import UnsupportedError
from pipelines.support.work import PerProcess
from pipelines.voxels.boxes import CellBox, Column
from pipelines.voxels.contents import Contents

# How hard a dimension without a type is searched for lit chunks that show whether it has sky.
_SAMPLED_FILES, _SAMPLED_CHUNKS_A_FILE, _ENOUGH_WITNESSES = 4, 32, 8
_EXTERNAL_CHUNK = re.compile(r"c\.(-?\d+)\.(-?\d+)\.mcc")


class MinecraftSource(GameSource):
    """One dimension's regions.

    Attributes:
        forced_sky: The user's word on whether there is sky light, which overrides all else.
    """

    region_type = MinecraftRegion
    takes_edits = learns_blocks = True
    marks_of_a_world = saves.LEVEL_FILES

    def __init__(self, paths: Sequence[Path], definitions: Sequence[Path]) -> None:
        super().__init__(paths)
        self.define = PerProcess(definer, tuple(definitions))
        self.forced_sky: bool | None = None
        self.dimension = read_dimension(paths[0])
        self._sky = self.dimension.sky

    @property
    def sky(self) -> SkyIn:
        if self._sky is None:
            self._sky = self._sky_by_chunks()
        return self._sky

    def near(self, region: Column) -> Self:
        self.sky  # noqa: B018  (all of the regions decide it, and not the few that are left)
        return super().near(region)

    def decode(self, slot: Slot, data: bytes) -> Chunk | None:
        chunk = decode_chunk(data, self.dimension)
        if chunk and (chunk.x, chunk.z) != slot.place:
            return chunk._replace(x=slot.x, z=slot.z)  # the game goes by the slot too
        return chunk

    def loader(self, with_light: bool, with_payloads: bool = False) -> MinecraftLoader:
        return MinecraftLoader(self, MinecraftLight() if with_light else None, with_payloads)

    def tile(self, draft: GameDraft, box: CellBox) -> MinecraftTile:
        return MinecraftTile(self, draft, box)

    def for_lighting(self, sky: bool | None) -> Self:
        """Returns the source with its sky decided.

        In doubt there is sky: a dark overworld does harm, and the game ignores spare sky.
        """
        source = copy.copy(super().for_lighting(sky=None))
        source.forced_sky = None if sky is None else bool(sky)
        source._sky = SkyIn.ALL if self.dimension.sky is None else self.dimension.sky
        return source

    def for_editing(self, opened: Path) -> tuple[Path, Self]:
        renamed = [file.path for file in self.files if not self.has_games_name(file.path)]
        if renamed and opened.is_dir():
            raise ValueError(f"{renamed[0]}: the game reads no region of this name; move it away")
        save = None if renamed else self._enclosing_save()
        if save is None or not opened.is_relative_to(save):
            return opened, self.for_lighting(sky=None)
        paths = sorted(filter(self.has_games_name, self.folder.iterdir()))
        return save, self._with_files(list(map(MinecraftRegion, paths))).for_lighting(sky=None)

    def find_edits(self, edited: Edited) -> Edits:
        return find_edits(edited, self)

    def describe_sky(self) -> str:
        return f"{self.forced_sky} {self.dimension}"

    def files_with(self, file: Path) -> list[Path]:
        """Adds the files of a region's oversized chunks."""
        named = ((path, _EXTERNAL_CHUNK.fullmatch(path.name)) for path in self.folder.iterdir())
        own = self.regions()
        return [file, *(p for p, at in named if at and region_of((int(at[1]), int(at[2]))) in own)]

    def writable_paths(self) -> list[Path]:
        return [*self.folder.iterdir(), *self.points_folder.glob("*")]

    @property
    def points_folder(self) -> Path:
        return self.folder.absolute().parent / points.FOLDER

    def game_passes_over(self, reading: Reading) -> bool:
        """Returns whether the game itself would discard a chunk that cannot be read.

        The game generates a chunk anew if its slot or its data is bad.
        """
        return reading.slot is not None and not isinstance(reading.damage, UnsupportedError)

    def has_sky(self, version: int | None, stores_sky: bool = False) -> bool:
        """Returns whether a chunk of some version has sky light, or with None a new chunk."""
        if self.forced_sky is not None:
            return self.forced_sky
        return (
            stores_sky or (self.dimension.game_version if version is None else version) >= self.sky
        )

    def read_region(self, region: Column, within: CellBox) -> Contents:
        """Loads a region with the stored light that it has in the whole world.

        The light that the game left out depends on the chunks around, so they are read too.
        """
        loader, box = self.loader(with_light=True, with_payloads=True), self.region_box(region)
        loader.load(box.overlap(within))
        lenient = copy.copy(self)
        lenient.skips_damage = True  # their own regions report it
        around = box.widened(SIDE).overlap(within)
        MinecraftLoader(lenient, loader.stored).load_around(box, around)
        return loader.contents

    def possible_heights(self, bounds: CellBox) -> tuple[int, int]:
        """Returns the range of y in which there may be cells.

        The game makes a chunk from before 1.18 taller only when a player comes near it.
        """
        tallest = self.dimension.sections or DEEP_SECTIONS
        return min(tallest.start * SIDE, bounds.low[1]), max(tallest.stop * SIDE, bounds.high[1])

    def _enclosing_save(self) -> Path | None:
        """Returns the save, or without a `level.dat` the folder with the points of interest."""
        save = saves.home_of(self.files[0].path).save
        if save and saves.is_save(save):
            return save
        has_points = self.folder.name == "region" and self.points_folder.is_dir()
        return self.folder.parent if has_points else None

    def _sky_by_chunks(self) -> SkyIn:
        """Decides from the chunks' stored light whether a dimension has a sky.

        There is sky unless lit chunks with blocks store none.
        """
        without_sky: set[bool] = set()  # of the End's two eras, and whether each is the recent one
        has_recent_sky = False
        for chunk in itertools.islice(self._sample_lit_chunks(), _ENOUGH_WITNESSES):
            is_recent = chunk.version >= SkyIn.RECENT
            if not chunk.stores_sky:
                without_sky.add(is_recent)
            elif is_recent:
                has_recent_sky = True
            else:
                return SkyIn.ALL
        if True in without_sky and not has_recent_sky:
            return SkyIn.NONE
        return SkyIn.RECENT if False in without_sky else SkyIn.ALL

    def _sample_lit_chunks(self) -> Iterator[Chunk]:
        fullest = sorted(self.files, key=lambda region: -region.path.stat().st_size)
        for region in fullest[:_SAMPLED_FILES]:
            for reading in read_chunks([region], region.box, self.decode, _SAMPLED_CHUNKS_A_FILE):
                chunk = reading.chunk
                if chunk and (chunk.stores_sky or (chunk.lit_by and chunk.names_a_block)):
                    yield chunk
