"""A saved world on disk, from which any box can be loaded."""

import abc
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pipelines.formats.drafts import Draft, Edited, Edits, Selection
from pipelines.formats.report import RelightReport
from pipelines.support.errors import FormatError
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import CellBox, Column, column_box
from pipelines.voxels.contents import Contents, LightRecord

LEFT_OUT = "; it is left out"
"""Ends the warning about a part that could not be read."""

ONE_DIMENSION_ONLY = "the sky can be chosen only for one Minecraft dimension"


class Loader(abc.ABC):
    """Gathers boxes of a source, which must not overlap, into one world's contents."""

    contents: Contents

    @abc.abstractmethod
    def load(self, box: CellBox, progress: Progress = silent) -> None:
        """Loads a box. Damage is a `FormatError`, unless the game or the user goes past it."""

    def _skip(self, damage: FormatError, is_allowed: bool) -> None:
        if not is_allowed:
            raise type(damage)(f"{damage}; --skip-damaged (skip_damaged=True) leaves it out")
        self.contents.add_warning(f"{damage}{LEFT_OUT}")

    def load_around(self, inner: CellBox, outer: CellBox) -> None:
        """Loads what lies in `outer` beside `inner`."""
        for strip in _strips_around(inner.overlap(outer), outer):
            self.load(strip)


class Source(abc.ABC):
    """One dimension of a saved world. It holds little but paths, so a worker can be sent it.

    A format says here what it can do, so that no job need know which format it has.

    Attributes:
        folder: Where its files lie.
        region_side: The width of a region in cells. A region's files hold no other's cells.
        chunk_side: The width in cells of the parts of a region that can be written alone.
        halo: How far beside a cell the blocks must be known for its light to be exact.
        skips_damage: Whether loaders leave out what is damaged, with a warning.
        holds_light: Whether its files keep light, so that it has a `draft`.
        holds_definitions: Whether its files define their blocks, so that a user cannot.
        learns_blocks: Whether a relight learns undefined blocks, for which its tiles can `spare`.
        floor: The lowest y of the whole world, if a tile's own may be another.
        takes_edits: Whether it has `for_editing` and `find_edits`.
        marks_of_a_world: The names of the files by which programs take a folder for a world.
    """

    folder: Path
    region_side: int
    chunk_side: int
    halo: int
    skips_damage = False
    holds_light = holds_definitions = learns_blocks = takes_edits = False
    floor: int | None = None
    marks_of_a_world: tuple[str, ...] = ()

    @abc.abstractmethod
    def regions(self) -> list[Column]:
        """Lists the regions, in the order in which a loader reads them."""

    @abc.abstractmethod
    def near(self, region: Column) -> Self:
        """Returns the source cut down to a region and the eight around it."""

    @abc.abstractmethod
    def loader(self, with_light: bool, with_payloads: bool = False) -> Loader:
        """Returns a loader of blocks. It may leave out what is not asked for."""

    @abc.abstractmethod
    def find_bounds(self, within: CellBox) -> CellBox | None:
        """Returns the bounds that loading this box would give, from as little reading as can be.

        Damage is passed over. The height may fall short where chunks differ in theirs.
        """

    def possible_heights(self, bounds: CellBox) -> tuple[int, int]:
        """Returns the range of y in which there may be cells, given what `find_bounds` found."""
        return bounds.low[1], bounds.high[1]

    def read_region(self, region: Column, within: CellBox) -> Contents:
        """Loads a region with the same stored light as it has in the whole world."""
        loader = self.loader(with_light=True, with_payloads=True)
        loader.load(self.region_box(region).overlap(within))
        return loader.contents

    def region_box(self, region: Column) -> CellBox:
        return column_box(region, self.region_side)

    def for_lighting(self, sky: bool | None) -> Self:
        """Returns the source as a job that writes light must see it.

        Args:
            sky: The user's word on whether there is sky light, if any.
        """
        if sky is not None:
            raise ValueError(ONE_DIMENSION_ONLY)
        return self

    def draft(
        self, region: Column, selection: Selection, report: RelightReport
    ) -> contextlib.AbstractContextManager[Draft]:
        """Begins the next version of a region's files."""
        raise NotImplementedError

    def changed_since(self, time: float) -> set[Column]:
        """Returns the chunks that may have been written from a POSIX time on."""
        raise NotImplementedError

    def recorded_light(self) -> LightRecord | None:
        """Returns what `record_light` last wrote."""
        return None

    def record_light(self, record: LightRecord | None) -> dict[Path, bytes]:
        """Returns the files that say which calculation all of the light is from, if any do."""
        return {}

    def for_editing(self, opened: Path) -> tuple[Path, Self]:
        """Returns the whole save around the path that was opened, and this dimension of it."""
        raise NotImplementedError

    def find_edits(self, edited: Edited) -> Edits:
        """Compares a world with the files, and refuses what they cannot take."""
        raise NotImplementedError

    def describe_sky(self) -> str:
        """Returns what decides its sky and height, if that is anything but its blocks."""
        return ""

    def files_in(self, box: CellBox) -> list[Path]:
        """Lists the region files that meet a box. A game may lock these."""
        return []

    def files_with(self, file: Path) -> list[Path]:
        """Lists a lone file, and the files beside it that hold parts of it."""
        return [file]

    def neighbours(self) -> list[Path]:
        """Lists the files that are read for the light at its edges, and never written."""
        return []

    def writable_paths(self) -> list[Path]:
        """Lists the entries of all the folders in which a job may replace its files."""
        return list(self.folder.iterdir())


def _strips_around(inner: CellBox, outer: CellBox) -> Iterator[CellBox]:
    (x0, y0, z0), (x3, y1, z3) = outer
    (x1, _, z1), (x2, _, z2) = inner
    strips = ((x0, z0, x1, z3), (x2, z0, x3, z3), (x1, z0, x2, z1), (x1, z2, x2, z3))
    for low_x, low_z, high_x, high_z in strips:
        strip = CellBox((low_x, y0, low_z), (high_x, y1, high_z))
        if not strip.is_empty:
            yield strip
