"""A world together with the coordinates of the mesh, scan or raster that it was made from."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore import Hits, Readings
from jaxcore.batching import as_count
from jaxcore.sensors import Sensor, range_of
from pipelines.device.inputs import as_numbers, one_number, require
from pipelines.formats.mesh_writer import MESH_ENDINGS, write_mesh
from pipelines.rays import sky
from pipelines.rays.stops import Stops
from pipelines.rays.surveys import MOST_SAMPLES
from pipelines.scenes import receivers, sensing, voxelising
from pipelines.scenes.cells import box_of_blocks
from pipelines.scenes.exposure import SkyLight, exposure
from pipelines.scenes.frame import Floats, Frame, as_points, as_poses, as_voxel_size
from pipelines.scenes.rasters import TIFF_ENDINGS, HeightField, write_geotiff
from pipelines.scenes.sun import When, sun_path
from pipelines.scenes.voxelising import Heights, Voxelised
from pipelines.support.files import check_destination
from pipelines.voxels.boxes import EVERYWHERE
from pipelines.voxels.faces import Quads
from pipelines.world.world import view_of


class Scene:
    """A `World` in the coordinates and the unit of a mesh, a point cloud or a height raster.

    Its calls take and give NumPy arrays in those coordinates, with points in float64. They are
    otherwise `World`'s, and all that is not a block is open space to them.

    A scene has *pixels*: its raster's, or else the columns of its cells, with the north row first.
    A survey without `points` answers for those as `[row, column]`, with NaN where one is empty.

    Attributes:
        world: The cells, in blocks and with y up. Editing it edits the scene.
    """

    def __init__(self, voxelised: Voxelised) -> None:
        if not isinstance(voxelised, Voxelised):
            raise TypeError("make a scene with Scene.from_mesh, from_points or from_heights")
        self.world, self._frame, self._voxelised = voxelised.world, voxelised.frame, voxelised

    @classmethod
    def from_mesh(
        cls,
        source: str | os.PathLike[str] | object,
        voxel_size: float,
        solid: bool = False,
        corner: ArrayLike | None = None,
        up: str | None = None,
    ) -> Scene:
        """Makes a scene of the cells that a mesh's triangles touch.

        Args:
            source: An OBJ, STL, OFF, PLY or glTF file, a mesh or a scene of trimesh's, or a pair of
                `[vertex, 3]` points and `[triangle, 3]` indices.
            voxel_size: A cell's side, in the mesh's unit.
            solid: Takes the cells whose centre is inside instead. The mesh must be watertight.
            corner: A corner of some cell. By default cells lie at multiples of `voxel_size`.
            up: `"x"`, `"y"` or `"z"`. The default is y for a glTF file, and otherwise z.

        Examples:
            >>> roof = [(0, 0, 2.2), (9, 0, 2.2), (0, 9, 2.2)], [(0, 1, 2)]
            >>> scene = vx.Scene.from_mesh(roof, voxel_size=0.5)
            >>> scene.raycast((1, 1, 10), (0, 0, -1)).point.tolist()
            [1.0, 1.0, 2.5]
        """
        return cls(voxelising.of_mesh(source, as_voxel_size(voxel_size), bool(solid), corner, up))

    @classmethod
    def from_points(
        cls, source: str | os.PathLike[str] | ArrayLike, voxel_size: float, up: str | None = None
    ) -> Scene:
        """Makes a scene of the cells that hold a point. Those that are not finite are left out.

        Args:
            source: A LAS or LAZ file, whose classes become blocks; a PLY file; or `[..., 3]`.
            voxel_size: A cell's side, in the points' unit. Cells lie at multiples of it.
            up: `"x"`, `"y"` or `"z"`, which is the default.
        """
        return cls(voxelising.of_points(source, as_voxel_size(voxel_size), up))

    @classmethod
    def from_heights(
        cls,
        source: Heights,
        canopy: Heights | tuple[Heights, Heights] | None = None,
        *,
        voxel_size: float | None = None,
        pixel_size: float | None = None,
        canopy_above_ground: bool | None = None,
    ) -> Scene:
        """Makes a scene of the ground and buildings in a height raster, and of its trees.

        Args:
            source: A file that rasterio reads, such as a GeoTIFF. Or `[row, column]` heights with
                the north row first and the south-west corner at 0. NaN is no height.
            canopy: The tops of the trees on the same pixels, with 0 or NaN for none. Or a pair of
                the crowns' tops and bottoms. By default a crown begins at a quarter of its tree.
            voxel_size: A cell's side, and so the step in height. The default is a pixel's, or a
                whole part of one that is over a metre wide.
            pixel_size: A pixel's side, for an array. The default is 1.
            canopy_above_ground: Whether the canopy is measured from the surface, and not from 0. By
                default it is so if some of it would otherwise lie deep under the surface.
        """
        voxel = None if voxel_size is None else as_voxel_size(voxel_size)
        pixel = None if pixel_size is None else as_voxel_size(pixel_size, "pixel_size")
        return cls(voxelising.of_heights(source, canopy, voxel, pixel, canopy_above_ground))

    def __repr__(self) -> str:
        size = f"{self.voxel_size:g} {self.unit}" if self.unit else f"{self.voxel_size:g}"
        return f"<Scene of {self.world.block_counts()[1:].sum():,} blocks, with cells of {size}>"

    @property
    def transform(self) -> Floats:
        """The 4 x 4 matrix from the world's blocks to the scene's coordinates."""
        return self._frame.matrix

    @property
    def voxel_size(self) -> float:
        """The side of a cell, in the scene's unit."""
        return self._frame.voxel_size

    @property
    def bounds(self) -> Floats:
        """The lowest and the highest corner of a box around all blocks, as `[2, 3]`."""
        view = view_of(self.world)
        with view.lock:
            filled = box_of_blocks({key: view.ids(key) for key in view.sections()})
        corners = self._frame.to_scene(list(itertools.product(*zip(*filled, strict=True))))
        return np.stack([corners.min(axis=0), corners.max(axis=0)])

    @property
    def crs(self) -> str | None:
        """The source's horizontal coordinate system as WKT, if it states one."""
        return self._frame.crs.to_wkt() if self._frame.crs else None

    @property
    def unit(self) -> str | None:
        """The name of that system's unit. Heights in another are converted to it."""
        return self._frame.unit

    def to_world(self, points: ArrayLike) -> Floats:
        """Returns `[..., 3]` points of the scene in the world's blocks."""
        return self._frame.to_blocks(points)

    def from_world(self, points: ArrayLike) -> Floats:
        """Returns `[..., 3]` points of the world in the scene. Add 0.5 for a cell's middle."""
        return self._frame.to_scene(as_points(points, "points"))

    def blocks_at(self, points: ArrayLike) -> NDArray[np.uint16]:
        """Returns the ids of the cells that hold `[..., 3]` points."""
        cells = self._voxelised.cells_of(as_points(require(points, "points"), "points"))
        return self.world.blocks_at(cells)

    def surface(self) -> Floats:
        """Returns the `[row, column, 3]` point in the middle of each pixel's surface."""
        return self._frame.to_scene(field_of(self).centres())

    def raycast(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        max_distance: ArrayLike = math.inf,
        stops: Stops = None,
        *,
        backend: str | None = None,
    ) -> Hits:
        """Finds the first block on each ray. Of the hits, only `cell` is in the world's terms."""
        rays = self._frame.to_blocks(origins, "origins"), self._frame.turned(directions)
        hits = self.world.raycast(
            *rays, self._in_blocks(max_distance), stops, through_unloaded=True, backend=backend
        )
        return self._in_scene(hits)

    def cast_segments(
        self, starts: ArrayLike, ends: ArrayLike, stops: Stops = None, *, backend: str | None = None
    ) -> Hits:
        """Finds the first block between each pair of points, with hits as from `raycast`."""
        lines = self._frame.to_blocks(starts, "starts"), self._frame.to_blocks(ends, "ends")
        return self._in_scene(
            self.world.cast_segments(*lines, stops, through_unloaded=True, backend=backend)
        )

    def line_of_sight(
        self, starts: ArrayLike, ends: ArrayLike, stops: Stops = None, *, backend: str | None = None
    ) -> NDArray[np.bool_]:
        """Returns whether no block lies between each pair of the scene's points."""
        lines = self._frame.to_blocks(starts, "starts"), self._frame.to_blocks(ends, "ends")
        return np.asarray(
            self.world.line_of_sight(*lines, stops, through_unloaded=True, backend=backend)
        )

    def visibility(
        self,
        eyes: ArrayLike,
        targets: ArrayLike | None = None,
        max_distance: float = math.inf,
        *,
        stops: Stops = None,
        backend: str | None = None,
    ) -> NDArray[np.bool_]:
        """Finds which targets each eye sees, as `World.visibility` does, in the scene's terms."""
        ends = None if targets is None else self._frame.to_blocks(targets, "targets")
        starts, reach = self._frame.to_blocks(eyes, "eyes"), self._one_length(max_distance)
        return self.world.visibility(
            starts, ends, reach, stops=stops, through_unloaded=True, backend=backend
        )

    def sum_along_rays(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        weights: ArrayLike | Mapping[str, float],
        max_distance: ArrayLike = math.inf,
        *,
        backend: str | None = None,
    ) -> Floats:
        """Sums along each ray the blocks' weights times the length in them, in the scene's unit."""
        rays = self._frame.to_blocks(origins, "origins"), self._frame.turned(directions)
        sums = self.world.sum_along_rays(
            *rays, weights, self._in_blocks(max_distance), backend=backend
        )
        return self._in_units(sums)

    def sense(
        self,
        sensor: Sensor,
        poses: ArrayLike,
        *,
        max_distance: float | None = None,
        details: bool = False,
        stops: Stops = None,
        backend: str | None = None,
    ) -> Readings | Hits:
        """Reads a lidar, a depth camera or any beams in poses that are matrices, in ROS's frames.

        Args:
            sensor: A `Lidar`, or `[..., 3]` beams, with x forward, y to the left and z up. Or a
                `DepthCamera`, with z forward, x to the right and y down.
            poses: `[..., 4, 4]`, each from the sensor's frame to the scene's.
            max_distance: In the scene's unit, as is the sensor's own range.
        """
        matrices = as_poses(poses, "poses")
        own = sensing.own_sensor(sensor)
        found = self.world.sense(
            own,
            self._frame.to_blocks(matrices[..., :3, 3]),
            *sensing.angles_of(sensor, self._frame.axes.T @ matrices[..., :3, :3]),
            max_distance=self._one_length(range_of(own, max_distance)),
            details=details,
            stops=stops,
            through_unloaded=True,
            backend=backend,
        )
        if isinstance(found, Hits):
            return self._in_scene(found)
        return found._replace(distance=self._in_units(found.distance))

    def viewshed(
        self,
        eyes: ArrayLike,
        max_distance: float = math.inf,
        *,
        height: float = 0.0,
        stops: Stops = None,
        backend: str | None = None,
    ) -> NDArray[np.bool_]:
        """Finds which pixels each eye sees, as `[..., row, column]` flags.

        Args:
            eyes: `[..., 3]`.
            height: How far above the surface the point lies that must be seen.
        """
        lift = one_number(height, "height", 0, math.inf) + receivers.CLEARANCE * self.voxel_size
        targets = self.surface() + lift * self._frame.up
        exists = np.isfinite(targets).all(axis=-1)
        found = self.visibility(eyes, targets[exists], max_distance, stops=stops, backend=backend)
        seen = np.zeros(found.shape[:-1] + exists.shape, bool)
        seen[..., exists] = found
        return seen

    def sky_view(
        self,
        points: ArrayLike | None = None,
        normals: ArrayLike | None = None,
        *,
        samples: int = 512,
        leaf_density: float = 1.0,
        backend: str | None = None,
    ) -> NDArray[np.float32]:
        """Finds the sky-view factor: the share of an even sky's light that a surface receives.

        Args:
            points: `[..., 3]`. The default is the pixels.
            normals: `[..., 3]`, which way each surface faces. By default it is level.
            samples: The number of rays from each point.
            leaf_density: Of foliage, in square metres of leaf to a cubic metre. `inf` is opaque.

        Examples:
            >>> canyon = np.full((400, 41), 20.0)
            >>> canyon[:, 10:31] = 0
            >>> round(float(vx.Scene.from_heights(canyon).sky_view((20.5, 200, 0))), 2)
            0.46
        """
        directions = sky.cosine_directions(as_count(samples, "samples", most=MOST_SAMPLES))
        shares = np.full(samples, 1 / samples)
        light = SkyLight(directions, shares, follows_normals=True)
        return exposure(self._voxelised, light, points, normals, leaf_density, backend)

    def sunlight(
        self,
        azimuth: float,
        elevation: float,
        points: ArrayLike | None = None,
        normals: ArrayLike | None = None,
        *,
        leaf_density: float = 1.0,
        backend: str | None = None,
    ) -> NDArray[np.float32]:
        """Finds the share of a sunbeam that arrives: 1 in the sun, 0 in shade, between under trees.

        Args:
            azimuth: In degrees, clockwise from the grid's north.
            elevation: In degrees above the horizon.
            points: This and the rest are as for `sky_view`.
        """
        above = one_number(elevation, "elevation", -90, 90)
        direction = self._frame.from_compass([one_number(azimuth, "azimuth", -360, 720)], [above])
        light = SkyLight(direction, np.array([above > 0], float))
        return exposure(self._voxelised, light, points, normals, leaf_density, backend)

    def sun_hours(
        self,
        start: When,
        end: When | None = None,
        points: ArrayLike | None = None,
        normals: ArrayLike | None = None,
        *,
        place: tuple[float, float] | None = None,
        samples: int = 512,
        leaf_density: float = 1.0,
        backend: str | None = None,
    ) -> NDArray[np.float32]:
        """Finds the hours of direct sun between two dates. Under trees, each counts by its share.

        Args:
            start: A date such as `"2026-06-21"`, which begins at the place's own midnight. Or a
                time, which without a zone is in UTC.
            end: The last date, which is included, or a time. The default is the start's date.
            points: This, `normals` and `leaf_density` are as for `sky_view`.
            place: The latitude and the longitude in degrees. The default is the file's own.
            samples: The most rays from each point. Times at which the sun is close by share one.
        """
        latitude, longitude, true_north = self._place(place)
        most = as_count(samples, "samples", most=MOST_SAMPLES)
        path = sun_path(start, end, latitude, longitude, most)
        directions = self._frame.from_compass(path.azimuth + true_north, path.elevation)
        light = SkyLight(directions, path.hours)
        return exposure(self._voxelised, light, points, normals, leaf_density, backend)

    def export(self, path: str | os.PathLike[str], values: ArrayLike | None = None) -> None:
        """Writes the blocks as a mesh of merged, coloured faces, or a survey as a GeoTIFF.

        A file that is there is replaced once the new one is whole.

        Args:
            path: A `.ply` has the scene's coordinates. A `.glb` or `.gltf` has them in metres and
                with y up, as that format demands. A `.tif` has the source's georeference.
            values: For a `.tif`, `[..., row, column]` for the pixels. The default is their heights.
        """
        target, frame = Path(path).expanduser(), self._frame
        check_destination(target, (*MESH_ENDINGS, *TIFF_ENDINGS))
        if values is not None or target.suffix.lower() in TIFF_ENDINGS:
            field = field_of(self)
            bands = frame.to_scene(field.centres()) @ frame.up if values is None else values
            write_geotiff(target, np.ma.asarray(bands), field, frame)
            return
        is_gltf = target.suffix.lower() != ".ply"
        turn = frame.upright * frame.metres_per_unit if is_gltf else np.eye(3)

        def take_quads() -> Quads:
            quads = view_of(self.world).faces(EVERYWHERE)
            return quads._replace(corners=frame.to_scene(quads.corners) @ turn)

        write_mesh(target, take_quads)

    def _in_blocks(self, distance: ArrayLike) -> Floats:
        return as_numbers(distance, "max_distance") / np.float64(self.voxel_size)

    def _one_length(self, distance: ArrayLike) -> float:
        return one_number(distance, "max_distance", 0, math.inf) / self.voxel_size

    def _in_units(self, distance: ArrayLike) -> Floats:
        return np.asarray(np.asarray(distance, np.float64) * self.voxel_size)

    def _in_scene(self, hits: Hits) -> Hits:
        return hits._replace(
            distance=self._in_units(hits.distance),
            point=self._frame.to_scene(hits.point),
            normal=hits.normal @ self._frame.axes.T.astype(np.float32),
        )

    def _place(self, given: tuple[float, float] | None) -> tuple[float, float, float]:
        """Returns a latitude, a longitude, and the grid azimuth of true north."""
        own = None
        if self._frame.crs and self._frame.crs.is_projected:
            own = self._frame.place_of(self.bounds.mean(axis=0))
        if given is None:
            if own is None:
                problem = "this scene does not say where on earth it is"
                raise ValueError(f"{problem}; give place=(latitude, longitude)")
            return own
        if np.shape(given) != (2,):
            raise ValueError(f"place must be a latitude and a longitude, not {given!r}")
        latitude = one_number(given[0], "the latitude", -90, 90)
        return latitude, one_number(given[1], "the longitude", -180, 180), own[2] if own else 0.0


def frame_of(scene: Scene) -> Frame:
    return scene._frame


def field_of(scene: Scene) -> HeightField:
    return scene._voxelised.pixels()
