"""Sensors and cameras in a world, answered with the kind of array that their poses are."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import jaxcore
from jaxcore import DepthCamera, Frames, Hits, LightGrid, Readings
from jaxcore.arrays import AnyArray, Numbers
from jaxcore.batching import as_array, as_cells, check_vectors, narrowed
from jaxcore.camera import BoxCorners, DrawnBoxes, as_frames, check_corners, check_style
from jaxcore.painting import NO_SKIPS, RENDER, Scenery
from jaxcore.rays.poses import Beams, Poses
from jaxcore.rays.sensing import SENSE, as_readings
from jaxcore.sensors import Sensor, as_sensor, beams_of, range_of
from pipelines.device.arrays import contiguous
from pipelines.device.inputs import (
    Positions,
    one_number,
    require,
    require_vectors,
    sum_of,
)
from pipelines.rays.caster import Caster


class CheckedPoses(NamedTuple):
    """Poses as a caller gives them, with the positions split so that they keep their precision."""

    positions: Positions
    angles: dict[str, AnyArray]

    @classmethod
    def of(
        cls, positions: ArrayLike, yaw: ArrayLike, pitch: ArrayLike, roll: ArrayLike
    ) -> "CheckedPoses":
        points = Positions.of(require_vectors(positions, "positions"), "positions")
        angles = {"yaw": yaw, "pitch": pitch, "roll": roll}
        return cls(points, {name: require(angle, name) for name, angle in angles.items()})

    @property
    def on_host(self) -> Poses:
        offsets, cells, _ = self.positions
        return Poses((offsets, as_cells(cells)), tuple(self.angles.values()))

    @property
    def as_arguments(self) -> dict[str, AnyArray]:
        """The poses as the public kernels take them."""
        offsets, cells, _ = self.positions
        return {"positions": offsets, "origin_cell": cells, **self.angles}

    def relative(self, boxes: BoxCorners | None) -> BoxCorners | None:
        """Measures `[..., box, 3]` corners from each pose's cell."""
        if boxes is None:
            return None
        cells = self.positions.cells[..., None, :]
        low, high = (
            sum_of(check_vectors(as_array(corner), "boxes"), -cells)
            for corner in check_corners(boxes)
        )
        return low, high


def sense(
    caster: Caster, sensor: Sensor, poses: CheckedPoses, max_distance: float | None, details: bool
) -> Readings | Hits:
    sensor = as_sensor(sensor)
    reach = one_number(range_of(sensor, max_distance), "max_distance", 0, math.inf)
    directions = beams_of(sensor, poses.on_host.batch)
    if caster.executor.takes_numpy:
        if directions is sensor:
            _check_beams(np.asarray(directions))
        readings = _read_on_host(caster, directions, reach, poses.on_host, details)
    else:
        readings = caster.calling(jaxcore.sense)(
            sensor=sensor,
            **poses.as_arguments,
            max_distance=max_distance,
            details=details,
            through_unloaded=caster.options.through_unloaded,
            backend=caster.options.backend,
        )
    if not isinstance(readings, Hits):
        return readings
    cells = poses.positions.cells
    cells = cells.reshape(*cells.shape[:-1], *[1] * (directions.ndim - 1), 3)
    return readings._replace(point=poses.positions._replace(cells=cells).absolute(readings.point))


def render(
    caster: Caster,
    camera: DepthCamera,
    poses: CheckedPoses,
    *,
    light: LightGrid | None,
    boxes: BoxCorners | None,
    box_colours: Numbers | None,
    daylight: float,
    shadows: bool,
    dtype: DTypeLike,
) -> Frames:
    style = check_style(camera, light, daylight, shadows, dtype)
    boxes = poses.relative(boxes)
    if not caster.executor.takes_numpy:
        return caster.calling(jaxcore.render, backend=caster.options.backend)(
            camera=camera,
            **poses.as_arguments,
            light=light,
            boxes=boxes,
            box_colours=box_colours,
            daylight=daylight,
            shadows=shadows,
            dtype=dtype,
        )
    beams = Beams.of(beams_of(camera, poses.on_host.batch), camera.max_distance)
    shots, batch = DrawnBoxes.of(boxes, box_colours).seen_from(poses.on_host, beams)
    scenery = Scenery.of(caster.search, light, narrowed(daylight))
    painting = caster.executor.fill(
        RENDER,
        {"shots": shots},
        beams.size,
        scenery=scenery,
        beams=beams,
        skips=NO_SKIPS,
        style=style,
    )
    return as_frames(painting, batch, style)


def _check_beams(given: np.ndarray) -> None:
    is_aimed = require_vectors(given, "beams").reshape(-1, 3).any(axis=1)
    if not is_aimed.all():
        raise ValueError(f"beam {is_aimed.argmin()} has a zero direction")


def _read_on_host(
    caster: Caster, directions: AnyArray, reach: float, poses: Poses, details: bool
) -> Readings | Hits:
    beams = Beams.of(contiguous(directions), reach)
    hits = caster.executor.fill(
        SENSE,
        {"poses": poses.flattened(poses.batch, beams)},
        rays_each=beams.size,
        search=caster.search,
        beams=beams,
        has_surfaces=details,
    )
    return as_readings(hits, poses.batch, directions.shape[:-1], details)
