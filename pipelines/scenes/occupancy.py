"""An occupancy map that takes measured scans."""

from __future__ import annotations

import functools
import math
import os
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore import CellCounts
from pipelines.device.inputs import as_numbers, one_number
from pipelines.formats.opening import existing
from pipelines.scenes import tracing, voxelising
from pipelines.scenes.bricks import BrickFields, BrickStore
from pipelines.scenes.frame import Floats, as_points, as_poses, as_voxel_size
from pipelines.scenes.scene import Scene
from pipelines.scenes.tracing import BRICK_SIDE
from pipelines.support.errors import FormatError, NewerVersionError, reading
from pipelines.support.files import check_destination, replacing

_VERSION = 1


class MapCells(NamedTuple):
    """The cells of an occupancy map that some beam has met.

    Attributes:
        centre: `[cell, 3]`, in the map's coordinates.
        log_odds: `[cell]`. From 0 up, a cell is occupied.
        passes: `[cell]`, the beams that went through it.
        hits: `[cell]`, the beams that ended in it.
    """

    centre: NDArray[np.float64]
    log_odds: NDArray[np.float32]
    passes: NDArray[np.int32]
    hits: NDArray[np.int32]


class OccupancyMap:
    """A sparse, unbounded map of what scans have found free and occupied, by OctoMap's rule.

    Args:
        voxel_size: A cell's side, in the scans' unit. Cells lie at multiples of it.

    Examples:
        >>> occupancy = vx.OccupancyMap(0.5)
        >>> occupancy.insert([(2.2, 0.1, 0.1)], origin=(0.1, 0.1, 0.1))
        >>> occupancy.log_odds([(1, 0, 0), (2.3, 0, 0), (3, 0, 0)]).astype(float).round(2).tolist()
        [-0.41, 0.85, nan]
    """

    def __init__(self, voxel_size: float) -> None:
        self._voxel_size, self._bricks = as_voxel_size(voxel_size), BrickStore()

    def __repr__(self) -> str:
        known = np.count_nonzero(self._bricks.fields.is_known)
        return f"<OccupancyMap of {known:,} known cells of {self.voxel_size:g}>"

    @property
    def voxel_size(self) -> float:
        """The side of a cell, in the scans' unit."""
        return self._voxel_size

    def insert(self, points: ArrayLike, origin: ArrayLike, max_range: float = math.inf) -> None:
        """Adds a scan, whole or not at all. Each cell changes once, and a hit wins over a pass.

        Args:
            points: `[..., 3]`, where the beams ended. One that is not finite, or that lies at the
                sensor, is no return and is skipped.
            origin: The sensor's position. Or its 4 x 4 pose, for points in the sensor's own frame.
            max_range: A longer beam is cut there, and frees its way but occupies nothing.
        """
        reach, size = one_number(max_range, "max_range", 0, math.inf), self._voxel_size
        ends, start = _in_one_frame(points, origin)
        self._bricks.add(tracing.trace(ends, start, reach, size, bricks_so_far=len(self._bricks)))

    def log_odds(self, points: ArrayLike) -> NDArray[np.float32]:
        """Returns the log-odds of the cells that hold `[..., 3]` points, with NaN where unknown."""
        found = self._read(points)
        return np.where(found.is_known, found.log_odds, np.float32(np.nan))

    def counts(self, points: ArrayLike) -> CellCounts:
        """Returns how many beams passed the cells at `[..., 3]` points, and ended in them."""
        _, passes, hits = self._read(points)
        return CellCounts(passed=passes, ended=hits)

    def cells(self) -> MapCells:
        """Lists all the cells that are known, in no order."""
        return self._list(self._bricks.fields.is_known)

    def scene(self, up: str | None = None) -> Scene:
        """Returns the occupied cells as a scene. `up` is as for `Scene.from_points`."""
        occupied = self._list(self._bricks.fields.is_known & (self._bricks.fields.log_odds >= 0))
        if len(occupied.centre) == 0:
            raise ValueError("no cell of this map is occupied yet")
        made = voxelising.of_points(occupied.centre, self._voxel_size, up)
        cells_of = functools.partial(_cells_of_scanned, made.cells_of, self._voxel_size)
        return Scene(made._replace(cells_of=cells_of))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the map as an `.npz` file, which replaces an old one once it is whole."""
        target = Path(path).expanduser()
        check_destination(target, (".npz",))
        with replacing(target) as file:
            np.savez_compressed(
                file,
                occupancy_version=_VERSION,
                voxel_size=self._voxel_size,
                bricks=self._bricks.keys,
                **self._bricks.fields._asdict(),
            )

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> OccupancyMap:
        """Reads what `save` wrote, ready for more scans."""
        source = existing(path)
        with reading(source), source.open("rb") as file:
            try:
                with np.lib.npyio.NpzFile(file) as arrays:
                    if arrays["occupancy_version"] > _VERSION:
                        raise NewerVersionError("a newer voxjax wrote it; upgrade to read it")
                    opened = cls(arrays["voxel_size"].item())
                    rows = opened._bricks.claim(arrays["bricks"])
                    for name, field in opened._bricks.fields._asdict().items():
                        field[rows] = arrays[name].reshape(len(rows), *field.shape[1:])
            except NewerVersionError:
                raise
            except (KeyError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
                raise FormatError(f"it is not a whole occupancy map: {error}") from error
        return opened

    def _read(self, points: ArrayLike) -> BrickFields:
        given, beyond = as_points(points, "points"), 2 * tracing.FURTHEST
        places = tracing.in_cells(given, self._voxel_size)
        places = np.nan_to_num(places, nan=beyond).clip(-beyond, beyond)
        return self._bricks.read(np.floor(places).astype(np.int64))

    def _list(self, chosen: NDArray[np.bool_]) -> MapCells:
        rows, *within = np.nonzero(chosen)
        cells = self._bricks.keys[rows] * BRICK_SIDE + np.transpose(within)
        return MapCells((cells + 0.5) * self._voxel_size, *self._bricks.fields.at(chosen))


def _cells_of_scanned(
    cells_of: Callable[[Floats], NDArray[np.int32]], voxel_size: float, points: Floats
) -> NDArray[np.int32]:
    """Puts a point on a face into the cell that a scan would."""
    return cells_of((np.floor(tracing.in_cells(points, voxel_size)) + 0.5) * voxel_size)


def _in_one_frame(points: ArrayLike, origin: ArrayLike) -> tuple[Floats, Floats]:
    """Returns the `[beam, 3]` ends of a scan's beams, and their start."""
    ends = as_points(points, "points").reshape(-1, 3)
    start = as_numbers(origin, "origin").astype(np.float64)
    if start.shape == (4, 4):
        pose = as_poses(start, "origin")
        with np.errstate(invalid="ignore"):
            return ends @ pose[:3, :3].T.copy() + pose[:3, 3], pose[:3, 3]
    if start.shape != (3,):
        raise ValueError(f"origin must be one point or a 4 x 4 pose, not shape {start.shape}")
    return ends, start
