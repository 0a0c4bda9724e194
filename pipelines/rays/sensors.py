"""Sensors and cameras in a world, answered with the kind of array that their poses are."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import jaxcore
from jaxcore import Hits, Readings
from jaxcore.arrays import AnyArray
from jaxcore.batching import as_cells
from jaxcore.rays.poses import Beams, Poses
from jaxcore.rays.sensing import SENSE, as_readings
from jaxcore.sensors import Sensor, as_sensor, beams_of, range_of
from pipelines.device.arrays import contiguous
from pipelines.device.inputs import (
    Positions,
    one_number,
    require,
    require_vectors,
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
