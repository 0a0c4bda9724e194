"""Reads point clouds and rasters with laspy and rasterio."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.opening import Location, existing
from pipelines.formats.refusals import POINT_SUFFIXES
from pipelines.scenes.frame import REPROJECT, Floats, checked_crs
from pipelines.scenes.las_crs import las_crs
from pipelines.scenes.mesh_files import read_mesh
from pipelines.support.errors import FormatError
from pipelines.support.extras import reading_with, scenes_library

if TYPE_CHECKING:
    import rasterio.io
    from pyproj import CRS

_NOISE = (7, 18)  # LAS's classes
_USUAL_NODATA = (-9999, -32767, -32768, -99999, -999999)
_HIGHEST = 1e6  # no height on earth, in any unit
_POINTS_AT_ONCE = 1 << 20
_METRES_BY_NAME = {
    **dict.fromkeys(("m", "metre", "meter", "metres", "meters"), 1.0),
    **dict.fromkeys(("ft", "foot", "feet"), 0.3048),
    "us survey foot": 1200 / 3937,
    "cm": 0.01,
}


class PointData(NamedTuple):
    points: Floats
    classes: NDArray[np.uint8] | None = None
    crs: CRS | None = None


class RasterData(NamedTuple):
    """Heights, with NaN where there are none. `affine` takes a column, a row and 1 to x and y."""

    heights: Floats
    affine: Floats
    crs: CRS | None = None


def read_points(location: Location) -> PointData:
    """Reads a file's points, without noise, withheld points and a scanner's zeros."""
    path = existing(location)
    if path.suffix.lower() not in POINT_SUFFIXES:
        return cloud_of(read_mesh(path).vertices)
    laspy, _ = scenes_library("laspy"), scenes_library("pyproj")
    parts, classes, count = [np.zeros((0, 3))], [np.zeros(0, np.uint8)], 0
    with reading_with("laspy", path), laspy.open(path) as file:
        header = file.header
        crs, rise = las_crs(header)
        for some in file.chunk_iterator(_POINTS_AT_ONCE):
            kinds = np.asarray(some.classification, np.uint8)
            kept = ~np.isin(kinds, _NOISE) & (np.asarray(some.withheld) == 0)
            parts.append(np.stack([some.x, some.y, np.multiply(some.z, rise)], axis=1)[kept])
            classes.append(kinds[kept])
            count += len(kinds)
        if count < header.point_count:
            raise FormatError(
                f"it is cut short: it has {count:,} of its {header.point_count:,} points"
            )
    return PointData(np.concatenate(parts), np.concatenate(classes), crs)


def cloud_of(vertices: Floats) -> PointData:
    """Returns a file's vertices as points, without the zeros that stand for no return."""
    points = only_finite(vertices)
    is_zero = ~points.any(axis=1)
    return PointData(points[~is_zero] if is_zero.sum() > 1 else points)


def only_finite(points: Floats) -> Floats:
    is_finite = np.isfinite(points)
    return points if is_finite.all() else points[is_finite.all(axis=1)]


def read_raster(location: Location) -> RasterData:
    """Returns a file's first band. One without a georeference has its first row to the north."""
    rasterio, pyproj = scenes_library("rasterio"), scenes_library("pyproj")
    path = existing(location)
    with reading_with("rasterio", path), rasterio.open(path) as file:
        affine = np.reshape(file.transform[:6], (2, 3))
        if file.transform.is_identity:
            affine = north_up(file.height, pixel_size=1.0)
        whole_crs = pyproj.CRS.from_wkt(file.crs.to_wkt()) if file.crs else None
        crs, rise = checked_crs(whole_crs, affine @ (file.width / 2, file.height / 2, 1))
        heights = as_heights(file.read(1, masked=True))
        heights = (heights * file.scales[0] + file.offsets[0]) * (_rise_by_band(file, crs) or rise)
        if crs is None and _seems_in_degrees(heights, affine):
            raise FormatError(f"it states no unit, and seems to be in degrees; {REPROJECT}")
    return RasterData(heights, affine, crs)


def as_heights(values: np.ndarray) -> Floats:
    """Puts NaN where values are masked, or are a usual stand-in for none that nobody declared."""
    heights = np.ma.filled(values.astype(np.float64), np.nan)
    heights[np.isin(heights, _USUAL_NODATA) | (abs(heights) > _HIGHEST)] = np.nan
    return heights


def _seems_in_degrees(heights: Floats, affine: Floats) -> bool:
    """Returns whether a raster fits on the globe, and would be far higher than it is wide."""
    width = abs(affine[:, :2]).max() * max(heights.shape)
    relief = np.fmax.reduce(heights, axis=None) - np.fmin.reduce(heights, axis=None)
    is_on_the_globe = np.all(abs(affine[:, 2]) <= (360, 90)) and abs(affine[:, :2]).max() < 0.1
    return bool(is_on_the_globe and relief > 10 * width)


def north_up(rows: int, pixel_size: float) -> Floats:
    """Returns the affine of a raster whose south-west corner lies at 0."""
    return np.array([(1.0, 0, 0), (0, -1, rows)]) * pixel_size


def _rise_by_band(file: rasterio.io.DatasetReader, crs: CRS | None) -> float | None:
    metres = _METRES_BY_NAME.get((file.units[0] or "").lower())
    if crs is None or metres is None:
        return None
    rise = metres / crs.axis_info[0].unit_conversion_factor
    return 1.0 if abs(rise - 1) < 1e-5 else rise  # "ft" may be either foot
