"""A height raster: its true surface, and the columns of cells that are inscribed in that.

Stairs would shade themselves. So each pixel is a tilted plane through its height, no column rises
above that plane, and rays start on the plane itself.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore.batching import check_size
from jaxcore.sections import SIDE
from pipelines.scenes.cells import SceneCells
from pipelines.scenes.files import RasterData
from pipelines.scenes.frame import Floats, Frame
from pipelines.scenes.materials import FOLIAGE, SOLID, is_foliage
from pipelines.support.extras import scenes_library
from pipelines.support.files import check_destination, replacing
from pipelines.world.world import World

TIFF_ENDINGS = (".tif", ".tiff")

_SOLID_ID, _FOLIAGE_ID = np.uint16(1), np.uint16(2)
_INSET = 1e-6  # cells, so that a cell's corner counts to the pixel that the cell lies in
_TRUNK_SHARE = 0.25  # of a tree's height
_MOST_PIXELS = 1 << 27
_USUAL_STEP, _STEPS_IN_A_RELIEF = 1.1, 256  # metres; either is fine enough by default
_USUAL_COLUMNS, _MOST_DIVISIONS = 1 << 22, 16  # the first take some 400 MB


@dataclasses.dataclass(frozen=True, eq=False)
class HeightField:
    """Heights in a world's blocks.

    Attributes:
        heights: `[row, column]`, with NaN where there is none.
        affine: Takes a column, a row and 1 to the world's x and z.
    """

    heights: Floats
    affine: Floats

    @functools.cached_property
    def slopes(self) -> Floats:
        """`[2, row, column]`, the rise over a column and over a row.

        Each is the smaller of its one-sided differences, or 0 if their signs differ, so that walls
        do not count as slopes.
        """

        def along(axis: int) -> Floats:
            steps = np.diff(self.heights, axis=axis, prepend=np.nan, append=np.nan)
            before, after = np.delete(steps, -1, axis), np.delete(steps, 0, axis)
            # At the rim, the nearest two differences stand in.
            before, after = (
                np.where(np.isnan(before), np.roll(after, -1, axis), before),
                np.where(np.isnan(after), np.roll(before, 1, axis), after),
            )
            smaller = np.where(abs(before) < abs(after), before, after)
            return np.where(before * after > 0, smaller, 0)

        return np.stack([along(1), along(0)])

    def centres(self) -> Floats:
        """Returns `[row, column, 3]` points, in the middle of each pixel's surface."""
        rows, columns = np.indices(self.heights.shape) + 0.5
        x, z = (a * columns + b * rows + c for a, b, c in self.affine)
        return np.stack([x, self.heights, z], axis=-1)

    def surface_at(self, x: ArrayLike, z: ArrayLike) -> tuple[Floats, Floats]:
        """Returns the surface's heights at some places, and its `[2, ...]` rise over x and z."""
        pixels, off_middle, is_inside = self._locate(x, z)
        slopes = self.slopes[:, pixels[0], pixels[1]]
        heights = self.heights[pixels] + (slopes * off_middle).sum(axis=0)
        rises = np.tensordot(np.linalg.inv(self.affine[:, :2]).T, slopes, 1)
        return np.where(is_inside, heights, np.nan), rises

    def sample(self, values: np.ndarray, x: ArrayLike, z: ArrayLike) -> Floats:
        """Returns what a `[row, column]` array holds at some places, or NaN beyond it."""
        pixels, _, is_inside = self._locate(x, z)
        return np.where(is_inside, values[pixels], np.nan)

    def _locate(
        self, x: ArrayLike, z: ArrayLike
    ) -> tuple[tuple[np.ndarray, ...], Floats, NDArray[np.bool_]]:
        from_corner = np.broadcast_arrays(
            np.subtract(x, self.affine[0, 2]), np.subtract(z, self.affine[1, 2])
        )
        places = np.tensordot(np.linalg.inv(self.affine[:, :2]), from_corner, 1)
        whole = np.floor(places)
        column, row = (
            own.clip(0, size - 1).astype(np.intp)
            for own, size in zip(whole, self.heights.shape[::-1], strict=True)
        )
        return (row, column), places - whole - 0.5, (column == whole[0]) & (row == whole[1])


def placed(raster: RasterData, voxel_size: float | None) -> tuple[Frame, HeightField]:
    """Lays cells along a raster's rows, from one of its corners."""
    heights, (steps, corner) = raster.heights, np.split(raster.affine, [2], axis=1)
    if not np.isfinite(heights).any():
        raise ValueError("the raster has no heights")
    pixel = float(np.linalg.norm(steps, axis=0).min())
    size = voxel_size or pixel / _cells_to_a_pixel(raster, pixel)
    east = steps[:, 0] / np.linalg.norm(steps[:, 0])
    axes = np.array([(east[0], 0, east[1]), (east[1], 0, -east[0]), (0, 1, 0)])
    floor = (math.floor(np.nanmin(heights) / size) - 2) * size
    frame = Frame(np.append(corner, floor), axes, size, raster.crs)
    in_blocks = np.round(axes[:2, ::2].T @ steps / size, 12)
    return frame, HeightField((heights - floor) / size, np.pad(in_blocks, [(0, 0), (0, 1)]))


def _cells_to_a_pixel(raster: RasterData, pixel: float) -> int:
    """Divides a wide pixel as far as memory allows, since a cell is the step in height too."""
    metre = 1 / raster.crs.axis_info[0].unit_conversion_factor if raster.crs else 1.0
    relief = float(np.nanmax(raster.heights) - np.nanmin(raster.heights))
    wanted = math.ceil(pixel / max(_USUAL_STEP * metre, relief / _STEPS_IN_A_RELIEF))
    affordable = math.isqrt(_USUAL_COLUMNS // raster.heights.size)
    return max(min(wanted, affordable, _MOST_DIVISIONS), 1)


def tops_of(world: World) -> HeightField:
    """Returns a pixel for each column of a world, on top of its highest solid block."""
    tops = world.surface(stops=lambda block: not (block.is_air or is_foliage(block)))
    if len(tops) == 0:
        raise ValueError("this scene has no solid block, and so no pixels; give points")
    (left, _, north), (right, _, south) = tops.min(axis=0).tolist(), tops.max(axis=0).tolist()
    check_size((right - left + 1) * (south - north + 1), "pixels", _MOST_PIXELS)
    heights = np.full((south - north + 1, right - left + 1), np.nan)
    heights[tops[:, 2] - north, tops[:, 0] - left] = tops[:, 1] + 1
    return HeightField(heights, np.array([(1.0, 0, left), (0, 1, north)]))


def crowns_of(
    ground: Floats, top: Floats, bottom: Floats | None, is_above_ground: bool | None
) -> Floats:
    """Returns the `[2, row, column]` heights between which there is foliage, or NaN."""
    has_tree = np.isfinite(top) & (top != 0) & np.isfinite(ground)
    if is_above_ground is None:
        is_above_ground = _seems_above_ground(top[has_tree], ground[has_tree])
    base = ground if is_above_ground else 0
    usual = ground + _TRUNK_SHARE * (top + base - ground)
    lowest = usual if bottom is None else np.where(np.isfinite(bottom), bottom + base, usual)
    return np.where(has_tree, [lowest, top + base], np.nan)


def _seems_above_ground(tops: Floats, ground: Floats) -> bool:
    """Returns whether a canopy seems to count from the ground.

    A top that counts from 0 may lie under a roof, but hardly under all the ground with trees.
    """
    is_under_own, is_under_all = tops < ground, tops < ground.min(initial=math.inf)
    return bool(is_under_own.sum() > len(tops) / 2 or is_under_all.sum() > len(tops) / 100)


def world_of(field: HeightField, crowns: Floats | None, voxel_size: float) -> World:
    """Returns the columns under a surface, and foliage in the cells whose centre is in a crown."""
    cells = SceneCells([SOLID] if crowns is None else [SOLID, FOLIAGE], voxel_size)
    rows, columns = field.heights.shape
    corners = field.affine @ [(0, columns, 0, columns), (0, 0, rows, rows), (1, 1, 1, 1)]
    xs, zs = (range(math.floor(min(own) / SIDE), math.ceil(max(own) / SIDE)) for own in corners)
    chunks = abs(np.linalg.det(field.affine[:, :2])) * np.isfinite(field.heights).sum() / SIDE**2
    cells.expect(mixed=chunks, uniform=chunks * np.nanmean(field.heights) / SIDE)
    lowest_centres = _lowest_centres(field, xs, zs)
    along = np.arange(zs.start * SIDE, zs.stop * SIDE)
    for place, x in enumerate(xs):
        across = np.arange(x * SIDE, (x + 1) * SIDE)[:, None]
        tops = _inscribed(field, across, along, lowest_centres[place * SIDE : (place + 1) * SIDE])
        leaves = np.full((2, *tops.shape), np.nan)
        if crowns is not None:
            leaves[:] = [field.sample(layer, across + 0.5, along + 0.5) for layer in crowns]
        by_chunk = zip(zs, np.split(tops, len(zs), 1), np.split(leaves, len(zs), 2), strict=True)
        for z, own_tops, own_leaves in by_chunk:
            _stack_sections(cells, (x, z), own_tops, own_leaves)
    return cells.world()


def _lowest_centres(field: HeightField, xs: range, zs: range) -> NDArray[np.float32]:
    """Returns the lowest pixel in each column of cells, so that no rays start in a block."""
    lowest = np.full((len(xs) * SIDE, len(zs) * SIDE), np.inf, np.float32)
    x, heights, z = field.centres()[np.isfinite(field.heights)].T
    columns = (
        np.floor(x).astype(np.intp) - xs.start * SIDE,
        np.floor(z).astype(np.intp) - zs.start * SIDE,
    )
    np.minimum.at(lowest, columns, np.floor(heights + _INSET).astype(np.float32))
    return lowest


def _inscribed(
    field: HeightField, x: np.ndarray, z: np.ndarray, lowest_centres: np.ndarray
) -> Floats:
    """Returns the number of solid cells in some columns."""
    corners = itertools.product((_INSET, 1 - _INSET), repeat=2)
    lowest = np.fmin.reduce([field.surface_at(x + dx, z + dz)[0] for dx, dz in corners])
    tops = np.maximum(np.minimum(np.floor(lowest + _INSET), lowest_centres), 1)
    return np.where(np.isnan(field.sample(field.heights, x + 0.5, z + 0.5)), 0, tops)


def _stack_sections(
    cells: SceneCells, chunk: tuple[int, int], tops: Floats, leaves: Floats
) -> None:
    highest = np.fmax.reduce(leaves[1], axis=None, initial=tops.max())
    for y in range(math.ceil(highest / SIDE)):
        key, centres = (chunk[0], y, chunk[1]), np.arange(y * SIDE, (y + 1) * SIDE)[:, None] + 0.5
        if tops.min() >= (y + 1) * SIDE:
            cells.set_section(key, _SOLID_ID)
            continue
        is_leaf = (leaves[0, :, None] <= centres) & (centres <= leaves[1, :, None])
        cells.set_section(key, np.where(centres < tops[:, None], _SOLID_ID, is_leaf * _FOLIAGE_ID))


def write_geotiff(path: Path, values: np.ndarray, field: HeightField, frame: Frame) -> None:
    """Writes `[..., row, column]` values as bands, with NaN for no data."""
    check_destination(path, TIFF_ENDINGS)
    shape = rows, columns = field.heights.shape
    if values.shape[-2:] != shape or values.dtype.kind not in "biuf" or not values.size:
        wanted = f"numbers of the shape [..., {rows}, {columns}]"
        raise ValueError(f"values must be {wanted}, not {values.dtype} {values.shape}")
    rasterio = scenes_library("rasterio")
    bands = np.ma.filled(values.astype(np.result_type(values, np.float32)), np.nan)
    bands = bands.reshape(-1, *shape)
    bands[:, np.isnan(field.heights)] = np.nan
    affine = (frame.level_matrix @ np.vstack([field.affine, (0, 0, 1)]))[:2]
    profile = {
        "driver": "GTiff",
        "count": len(bands),
        "height": rows,
        "width": columns,
        "dtype": bands.dtype,
        "crs": frame.crs and frame.crs.to_wkt(),
        "transform": rasterio.Affine(*affine.ravel()),
        "nodata": np.nan,
        "compress": "deflate",
        "bigtiff": "if_safer",
    }
    with replacing(path) as file, rasterio.open(file, "w", **profile) as raster:
        raster.write(bands)
