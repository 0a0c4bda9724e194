"""Casts the rays that have a leg in one region."""

import collections
import dataclasses
import enum
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxcore.rays.types import MarchOptions
from pipelines.device.executor import executor_for
from pipelines.formats.rays.hits import as_records
from pipelines.formats.source import Source
from pipelines.rays import casts
from pipelines.rays.caster import Caster
from pipelines.rays.grid import GridBuilder
from pipelines.rays.stops import with_stops
from pipelines.saves.raycast.spool import Stretch
from pipelines.support.files import naming
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import CellBox, Column
from pipelines.voxels.contents import Contents
from pipelines.voxels.palette import Palette


class RowKind(enum.Enum):
    """What the rows of a file stand for."""

    RAYS = enum.auto()
    SEGMENTS = enum.auto()
    SIGHT = enum.auto()


class Query(NamedTuple):
    box: CellBox  # to which the world is cut
    stops: str | tuple[str, ...]
    options: MarchOptions
    shapes: bool = True
    kind: RowKind = RowKind.RAYS


class RegionHits(NamedTuple):
    number: int
    blocks: list[Block]
    own_blocks: int  # how many of them the region has, as against its neighbours' edges
    unknown: collections.Counter[str]
    damage: dict[str, None]  # warnings
    loaded: CellBox | None
    hits: Path | None  # a record for each ray, or None if nothing could be cast


@dataclasses.dataclass(frozen=True)
class CastTask:
    """Rays start from their own origins, so the arithmetic is that of the whole world.

    The grid's bounds are those of `reach` within the world's. A ray that ends in a block or in
    unloaded space therefore ends just there in the whole world, if it gets so far. One that goes
    on to another region has left this one's world.
    """

    number: int
    source: Source
    region: Column
    reach: CellBox  # the region, and a little of each neighbour that a ray comes near
    bounds: CellBox  # of the world
    query: Query
    rays: Sequence[Stretch]

    def __call__(self) -> RegionHits:
        loader = self.source.loader(with_light=False)
        contents, own = loader.contents, self.source.region_box(self.region)
        loader.load(own.overlap(self.query.box))
        own_blocks, unknown = len(contents.blocks), contents.count_unknown()
        loader.load_around(own, self.reach.overlap(self.query.box))
        loaded = contents.store.bounds
        fits = loaded is not None and self.bounds.holds(loaded)
        hits = self._cast(contents) if fits else None
        return RegionHits(
            self.number, contents.blocks, own_blocks, unknown, contents.warnings, loaded, hits
        )

    def _cast(self, contents: Contents) -> Path:
        caster = make_caster(contents, self.reach.overlap(self.bounds), self.query)
        path = self.rays[0].path.with_name(uuid.uuid4().hex)
        with naming(path), path.open("xb") as file:
            for stretch in self.rays:
                file.write(
                    cast_records(caster, self.query.kind, stretch.read()).view(np.uint8).data
                )
        return path


def make_caster(contents: Contents, bounds: CellBox, query: Query) -> Caster:
    table = Palette(contents.blocks, contents.unknown, contents.rules).table
    grids = GridBuilder().build(contents.store, bounds, table)
    executor = executor_for(query.options.backend)
    grid = grids.for_executor(executor)
    grid, stops = with_stops(grid, table, contents.blocks, query.stops, query.shapes)
    return Caster(executor, grid, stops, query.options)


def cast_rows(
    caster: Caster, kind: RowKind, origins: np.ndarray, targets: np.ndarray, ranges: ArrayLike
) -> np.ndarray:
    """Returns a record for each row. The targets are directions, or else the segments' ends."""
    if kind is RowKind.RAYS:
        return as_records(casts.cast_rays(caster, origins, targets, ranges))
    cast = casts.cast_segments if kind is RowKind.SEGMENTS else casts.cast_sight
    return as_records(cast(caster, origins, targets))


def cast_records(caster: Caster, kind: RowKind, rays: np.ndarray) -> np.ndarray:
    """Does `cast_rows` for the records that `spooled_rays` makes."""
    targets = rays["direction" if kind is RowKind.RAYS else "end"]
    return cast_rows(caster, kind, rays["origin"], targets, rays["range"])


def spooled_rays(
    kind: RowKind, origins: np.ndarray, targets: np.ndarray, ranges: ArrayLike
) -> np.ndarray:
    """Returns rows as records. A segment is routed as the ray that goes a little past its end."""
    precision = np.float32 if origins.dtype == np.float32 else np.float64
    fields = [("origin", precision, 3), ("direction", "f4", 3), ("range", "f4")]
    if kind is RowKind.RAYS:
        rays, directions = np.empty(len(origins), fields), targets
    else:
        rays = np.empty(len(origins), [*fields, ("end", "f8", 3)])
        rays["end"], gaps = targets, np.subtract(targets, origins, dtype=float)
        ranges = np.linalg.norm(gaps, axis=1) * (1 + 2.0**-20)
        directions = np.where(ranges[:, None] > 0, gaps, 1)
    with np.errstate(over="ignore"):  # a range beyond float32 is no limit
        rays["origin"], rays["direction"], rays["range"] = origins, directions, ranges
    return rays
