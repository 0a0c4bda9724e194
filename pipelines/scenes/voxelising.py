"""Turns meshes, points and heights into a world and its frame."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipelines.device.inputs import as_numbers
from pipelines.formats.refusals import POINT_SUFFIXES
from pipelines.scenes import files, rasters, solids, triangles
from pipelines.scenes.cells import Lattice, SceneCells
from pipelines.scenes.files import PointData, RasterData
from pipelines.scenes.frame import Floats, Frame, as_points
from pipelines.scenes.materials import SOLID, blocks_of_classes
from pipelines.scenes.mesh_files import MeshData, flattened, read_mesh
from pipelines.scenes.rasters import HeightField
from pipelines.support.errors import FormatError
from pipelines.world.world import World

Location = str | os.PathLike
Heights = Location | ArrayLike

_POINTS_AT_ONCE = 1 << 17  # so that their arrays stay in the cache


class Voxelised(NamedTuple):
    world: World
    frame: Frame
    cells_of: Callable[[Floats], NDArray[np.int32]]  # by the arithmetic that placed the source
    raster: HeightField | None = None

    def pixels(self) -> HeightField:
        """Returns the raster, or else the top of each column's highest solid block."""
        return rasters.tops_of(self.world) if self.raster is None else self.raster


def of_file(path: Path, voxel_size: float, up: str | None) -> Voxelised:
    """Voxelises a file's surface or its points. Only its content tells which a PLY file has."""
    if (suffix := path.suffix.lower()) in POINT_SUFFIXES:
        return of_points(path, voxel_size, up)
    mesh = read_mesh(path)
    if suffix == ".ply" and len(mesh.faces) == 0:
        return _of_cloud(files.cloud_of(mesh.vertices), path, voxel_size, up)
    return _of_triangles(_checked_mesh(mesh, path), voxel_size, solid=False, corner=None, up=up)


def of_mesh(
    source: object, voxel_size: float, solid: bool, corner: ArrayLike | None, up: str | None
) -> Voxelised:
    return _of_triangles(_checked_mesh(_as_mesh(source), source), voxel_size, solid, corner, up)


def _of_triangles(
    given: MeshData, voxel_size: float, solid: bool, corner: ArrayLike | None, up: str | None
) -> Voxelised:
    vertices, faces, own_up = _without_spare_vertices(given)
    if not np.isfinite(vertices).all():
        raise ValueError("a corner of one of the mesh's triangles is not finite")
    lattice = Lattice(vertices, voxel_size, up or own_up, corner)
    places = lattice.places_of(vertices) @ lattice.frame.axes
    mesh = solids.closed_mesh(places, faces) if solid else None
    corners, cells = places.take(faces, axis=0), SceneCells([SOLID], voxel_size)
    lattice.check_room(lambda side: triangles.surface_cells(corners / side))
    if mesh:
        for key, flags in solids.inside_sections(mesh):
            cells.set_section(key, np.uint16(flags))
    else:
        for some in triangles.surface_cells(corners):
            cells.set_cells(some, 1)
    return Voxelised(cells.world(), lattice.frame, lattice.cells_of)


def of_points(source: object, voxel_size: float, up: str | None) -> Voxelised:
    cloud = files.read_points(source) if isinstance(source, Location) else _as_cloud(source)
    return _of_cloud(cloud, source, voxel_size, up)


def _of_cloud(cloud: PointData, source: object, voxel_size: float, up: str | None) -> Voxelised:
    points, classes, crs = cloud
    if len(points) == 0:
        raise _bad_source(source, "there is no point to make a scene of")
    lattice = Lattice(points, voxel_size, up or "z")

    def cells_of(some: Floats) -> Iterator[NDArray[np.int32]]:
        for start in range(0, len(some), _POINTS_AT_ONCE):
            yield lattice.cells_of(some[start : start + _POINTS_AT_ONCE])

    lattice.check_room(lambda side: (some // side for some in cells_of(points)))
    blocks, ids = ([SOLID], None) if classes is None else blocks_of_classes(classes)
    cells = SceneCells(blocks, voxel_size)
    for block_id in range(1, len(blocks) + 1):  # of two classes in a cell, the later wins
        for some in cells_of(points if ids is None else points.compress(ids == block_id, axis=0)):
            cells.set_cells(some, block_id)
    return Voxelised(cells.world(), dataclasses.replace(lattice.frame, crs=crs), lattice.cells_of)


def of_heights(
    source: Heights,
    canopy: Heights | tuple[Heights, Heights] | None,
    voxel_size: float | None,
    pixel_size: float | None,
    canopy_above_ground: bool | None,
) -> Voxelised:
    if pixel_size is not None and isinstance(source, Location):
        raise ValueError("a file states its own pixel size; voxel_size sets that of the cells")
    raster = _as_raster(source, pixel_size or 1.0)
    frame, field = rasters.placed(raster, voxel_size)
    crowns = None
    if canopy is not None:
        top, bottom = _top_and_bottom(canopy)
        layers = _on_grid_of(raster, top), None if bottom is None else _on_grid_of(raster, bottom)
        crowns = rasters.crowns_of(raster.heights, *layers, canopy_above_ground)
        crowns = (crowns - frame.origin[2]) / frame.voxel_size
    return Voxelised(
        rasters.world_of(field, crowns, frame.voxel_size), frame, frame.cells_of, field
    )


def _as_mesh(source: object) -> MeshData:
    if isinstance(source, Location):
        return read_mesh(source)
    if isinstance(source, Sequence) and len(source) == 2:
        return MeshData(as_points(source[0], "vertices").reshape(-1, 3), np.asarray(source[1]))
    if hasattr(source, "graph") or hasattr(source, "faces"):
        return flattened(source)
    kind = type(source).__name__
    raise TypeError(f"a mesh is a path, a trimesh, or a pair of vertices and faces, not {kind}")


def _checked_mesh(mesh: MeshData, source: object) -> MeshData:
    vertices, faces, _ = mesh
    if faces.size == 0:
        raise _bad_source(source, "no triangle can be read from it; for points, use from_points")
    if faces.dtype.kind not in "iu" or faces.shape[1:] != (3,):
        raise ValueError(f"faces must be [triangle, 3] integers, not {faces.dtype} {faces.shape}")
    if faces.min() < 0 or faces.max() >= len(vertices):
        found = f"from {faces.min()} to {faces.max()}"
        raise _bad_source(
            source, f"faces must count {len(vertices):,} vertices from 0, not {found}"
        )
    return mesh._replace(faces=faces.astype(np.int64, copy=False))


def _bad_source(source: object, problem: str) -> ValueError:
    """Returns an error that names the file, if the source is one."""
    if isinstance(source, Location):
        return FormatError(f"{os.fspath(source)}: {problem}")
    return ValueError(problem)


def _without_spare_vertices(mesh: MeshData) -> MeshData:
    is_used = np.bincount(mesh.faces.ravel(), minlength=len(mesh.vertices)) > 0
    faces = (np.cumsum(is_used) - 1)[mesh.faces]
    return mesh._replace(vertices=mesh.vertices.compress(is_used, axis=0), faces=faces)


def _as_cloud(source: object) -> PointData:
    points = as_points(np.asarray(getattr(source, "vertices", source)), "points")
    return PointData(files.only_finite(points.reshape(-1, 3)))


def _as_raster(source: Heights, pixel_size: float) -> RasterData:
    if isinstance(source, Location):
        return files.read_raster(source)
    given = source if isinstance(source, np.ma.MaskedArray) else as_numbers(source, "heights")
    if given.ndim != 2 or given.size == 0:
        raise ValueError(f"heights must be a [row, column] array, not shape {given.shape}")
    heights = files.as_heights(np.asanyarray(given))
    return RasterData(heights, files.north_up(len(heights), pixel_size))


def _top_and_bottom(canopy: Heights | tuple[Heights, Heights]) -> tuple[Heights, Heights | None]:
    """Tells a pair of rasters from one raster of two rows."""
    is_two = isinstance(canopy, tuple | list) and len(canopy) == 2
    top, bottom = cast("tuple[Heights, Heights]", canopy) if is_two else (None, None)
    if top is not None and np.ndim(np.asarray(top)) != 1:
        return top, bottom
    return cast("Heights", canopy), None


def _on_grid_of(raster: RasterData, source: Heights) -> Floats:
    layer, pixel = _as_raster(source, pixel_size=1.0), abs(raster.affine[:, :2]).max()
    is_elsewhere = abs(layer.affine - raster.affine).max() > 0.01 * pixel
    shape = raster.heights.shape
    if layer.heights.shape != shape or (is_elsewhere and isinstance(source, Location)):
        raise ValueError(
            f"the canopy must lie on the surface's own grid of {shape} pixels; "
            "resample it to that, as with rio warp --like"
        )
    return layer.heights
