"""A saved world on disk, from which any box can be loaded."""

import abc
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pipelines.support.errors import FormatError
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import Box, Column, column_box
from pipelines.voxels.contents import Contents


class Loader(abc.ABC):
    """Gathers boxes of a source, which must not overlap, into one world's contents."""

    contents: Contents

    @abc.abstractmethod
    def load(self, box: Box, progress: Progress = silent) -> None:
        """Loads a box. Damage is a `FormatError`, unless the game or the user goes past it."""

    def _skip(self, damage: FormatError, is_allowed: bool) -> None:
        if not is_allowed:
            raise type(damage)(f"{damage}; --skip-damaged (skip_damaged=True) leaves it out")
        self.contents.add_warning(f"{damage}; it is left out")

    def load_around(self, inner: Box, outer: Box) -> None:
        """Loads what lies in `outer` beside `inner`."""
        for strip in _strips_around(inner.overlap(outer), outer):
            self.load(strip)


class Source(abc.ABC):
    """One dimension of a saved world. It holds little but paths, so a worker can be sent it.

    Attributes:
        folder: Where its files lie.
        region_side: The width of a region in cells. A region's files hold no other's cells.
        halo: How far beside a cell the blocks must be known for its light to be exact.
        skips_damage: Whether loaders leave out what is damaged, with a warning.
    """

    folder: Path
    region_side: int
    halo: int
    skips_damage = False

    @abc.abstractmethod
    def regions(self) -> list[Column]:
        """Lists the regions, in the order in which a loader reads them."""

    @abc.abstractmethod
    def near(self, region: Column) -> Self:
        """Returns the source cut down to a region and the eight around it."""

    @abc.abstractmethod
    def loader(self, with_light: bool) -> Loader: ...

    @abc.abstractmethod
    def find_bounds(self, within: Box) -> Box | None:
        """Returns the bounds that loading this box would give, from as little reading as can be.

        Damage is passed over. The height may fall short where chunks differ in theirs.
        """

    def possible_heights(self, bounds: Box) -> tuple[int, int]:
        """Returns the range of y in which there may be cells, given what `find_bounds` found."""
        return bounds.low[1], bounds.high[1]

    def read_region(self, region: Column, within: Box) -> Contents:
        """Loads a region with the same stored light as it has in the whole world."""
        loader = self.loader(with_light=True)
        loader.load(self.region_box(region).overlap(within))
        return loader.contents

    def region_box(self, region: Column) -> Box:
        return column_box(region, self.region_side)


def _strips_around(inner: Box, outer: Box) -> Iterator[Box]:
    (x0, y0, z0), (x3, y1, z3) = outer
    (x1, _, z1), (x2, _, z2) = inner
    strips = ((x0, z0, x1, z3), (x2, z0, x3, z3), (x1, z0, x2, z1), (x1, z2, x2, z3))
    for low_x, low_z, high_x, high_z in strips:
        strip = Box((low_x, y0, low_z), (high_x, y1, high_z))
        if not strip.is_empty:
            yield strip
