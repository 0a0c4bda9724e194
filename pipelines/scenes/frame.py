"""Where a scene's cells lie in its source's coordinates, and where those lie on the earth."""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore.batching import check_vectors
from jaxcore.sections import COORDINATE_LIMIT
from pipelines.device.inputs import as_numbers
from pipelines.support.errors import FormatError
from pipelines.support.extras import scenes_library

if TYPE_CHECKING:
    from pyproj import CRS

Floats: TypeAlias = NDArray[np.float64]

# The columns are the world's x, y and z in the source's axes. With z up, y is north, which is -z.
_AXES_BY_UP = {
    "x": np.array([(0.0, 1, 0), (1, 0, 0), (0, 0, -1)]),
    "y": np.eye(3),
    "z": np.array([(1.0, 0, 0), (0, 0, -1), (0, 1, 0)]),
}
REPROJECT = "reproject it to a local system such as its UTM zone, with gdalwarp or PDAL"

_ON_A_FACE = 1e-6  # cells; float64 is that exact at millions of metres, for cells of a millimetre
_MOST_DISTORTION = 0.02
_A_FEW_METRES = 1e-4  # degrees


def axes_for(up: str) -> Floats:
    if up not in _AXES_BY_UP:
        raise ValueError(f"up must be 'x', 'y' or 'z', not {up!r}")
    return _AXES_BY_UP[up]


def as_voxel_size(given: object, name: str = "voxel_size") -> float:
    size = np.asarray(given)
    if size.ndim or size.dtype.kind not in "iuf" or not 0 < size < math.inf:
        raise ValueError(f"{name} must be one number above 0, not {given!r}")
    return float(size)


def as_points(given: ArrayLike, name: str) -> Floats:
    return check_vectors(as_numbers(given, name), name).astype(np.float64, copy=False)


def as_cells(places: Floats) -> NDArray[np.int32]:
    """Turns whole floats into cells. One that is too far out stays beyond every world."""
    return places.clip(-2 * COORDINATE_LIMIT, 2 * COORDINATE_LIMIT).astype(np.int32)


def as_poses(given: ArrayLike, name: str) -> Floats:
    """Checks `[..., 4, 4]` matrices that only turn and move."""
    poses = as_numbers(given, name).astype(np.float64)
    if poses.shape[-2:] != (4, 4):
        raise ValueError(f"{name} must have the shape [..., 4, 4], not {poses.shape}")
    turns = poses[..., :3, :3]
    is_rigid = np.isfinite(poses).all() and np.allclose(turns.mT @ turns, np.eye(3), atol=1e-3)
    has_last_row = np.allclose(poses[..., 3, :], (0, 0, 0, 1))
    if not (is_rigid and has_last_row and np.all(np.linalg.det(turns) > 0)):
        raise ValueError(
            f"{name} must be a rotation with the position in its last column, "
            "and 0, 0, 0, 1 in its last row"
        )
    return poses


@dataclasses.dataclass(frozen=True)
class Frame:
    """A turn, a scale and a shift, from a world's blocks to a scene's coordinates.

    Attributes:
        origin: Where the world's (0, 0, 0) lies.
        axes: Its columns are the world's x, y and z, as unit vectors.
        crs: The horizontal coordinate system, whose unit all three axes have.
    """

    origin: Floats
    axes: Floats
    voxel_size: float
    crs: CRS | None = None

    @property
    def matrix(self) -> Floats:
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.axes * self.voxel_size, self.origin
        return matrix

    @property
    def up(self) -> Floats:
        return self.axes[:, 1]

    @property
    def level_axes(self) -> list[int]:
        """The scene's two axes that are not up."""
        return [axis for axis in range(3) if axis != self.up.argmax()]

    @property
    def level_matrix(self) -> Floats:
        """The 3 x 3 matrix from a world's x, z and 1 to the scene's two level coordinates."""
        return self.matrix[[*self.level_axes, 3]][:, [0, 2, 3]]

    @property
    def upright(self) -> Floats:
        """Its columns are east, up and south in the scene's axes."""
        return axes_for("xyz"[self.up.argmax()])

    @property
    def unit(self) -> str | None:
        return self.crs.axis_info[0].unit_name if self.crs else None

    @property
    def metres_per_unit(self) -> float:
        """Without a coordinate system, a unit counts as a metre."""
        return self.crs.axis_info[0].unit_conversion_factor if self.crs else 1.0

    def to_blocks(self, points: ArrayLike, name: str = "points") -> Floats:
        """Returns points of the scene in blocks. One on a face stays on it, however it rounds."""
        with np.errstate(invalid="ignore"):  # the world names a point that is not finite
            blocks = (as_points(points, name) - self.origin) @ (self.axes / self.voxel_size)
            whole = np.rint(blocks)
            np.copyto(blocks, whole, where=abs(blocks - whole) < _ON_A_FACE)
        return blocks

    def cells_of(self, points: Floats) -> NDArray[np.int32]:
        """Returns the cells that hold points. They are half open along the source's own axes."""
        places, is_mirrored = self.to_blocks(points), self.axes.sum(axis=0) < 0
        return as_cells(np.where(is_mirrored, np.ceil(places) - 1, np.floor(places)))

    def to_scene(self, blocks: ArrayLike) -> Floats:
        return np.asarray(blocks, np.float64) @ (self.axes.T * self.voxel_size) + self.origin

    def turned(self, directions: ArrayLike, name: str = "directions") -> Floats:
        """Returns directions of the scene in the world's axes."""
        with np.errstate(invalid="ignore"):
            return as_points(directions, name) @ self.axes

    def from_compass(self, azimuth: ArrayLike, elevation: ArrayLike) -> Floats:
        """Returns directions in the world's axes, from degrees clockwise of grid north and up."""
        around, above = np.broadcast_arrays(np.radians(azimuth), np.radians(elevation))
        level = np.stack(
            [np.sin(around) * np.cos(above), np.sin(above), -np.cos(around) * np.cos(above)], -1
        )
        return level @ self.upright.T @ self.axes

    def place_of(self, point: Floats) -> tuple[float, float, float]:
        """Returns in degrees a point's latitude and longitude, and true north's grid azimuth."""
        assert self.crs is not None
        pyproj = scenes_library("pyproj")
        to_earth = pyproj.Transformer.from_crs(self.crs, "EPSG:4326", always_xy=True)
        longitude, latitude = to_earth.transform(*point[:2])
        south, north = (
            to_earth.transform(longitude, latitude + step, direction="INVERSE")
            for step in (-_A_FEW_METRES, _A_FEW_METRES)
        )
        return latitude, longitude, math.degrees(math.atan2(*np.subtract(north, south)))


def checked_crs(crs: CRS | None, middle: ArrayLike) -> tuple[CRS | None, float]:
    """Returns a file's horizontal coordinate system, and how many of its units a unit of height is.

    Raises:
        FormatError: If its coordinates are not lengths on the ground at `middle`.
    """
    if crs is None:
        return None, 1.0
    level = crs.sub_crs_list[0] if crs.is_compound else crs
    level = level.source_crs if level.is_bound else level
    if level.is_geographic or level.is_geocentric:
        kind = "in degrees" if level.is_geographic else "from the earth's centre"
        raise FormatError(f"its coordinates are {kind} ({level.name}); {REPROJECT}")
    if level.is_projected:
        projection = scenes_library("pyproj").Proj(level)
        factors = projection.get_factors(*projection(*np.asarray(middle)[:2], inverse=True))
        scale = max(factors.meridional_scale, factors.parallel_scale, key=lambda k: abs(k - 1))
        if _MOST_DISTORTION < abs(scale - 1) < math.inf:
            problem = f"lengths in {level.name} are {scale:.2f} times those on the ground here"
            raise FormatError(f"{problem}; {REPROJECT}")
    across, *_, upwards = (axis.unit_conversion_factor for axis in crs.axis_info)
    return level, upwards / across
