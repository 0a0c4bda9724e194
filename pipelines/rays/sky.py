"""How much of the sky, or of the sun's path, can be seen from points."""

import math
import threading

import numpy as np
from numpy.typing import NDArray

from jaxcore import Hits, look_direction
from jaxcore.rays.cast import is_clear
from jaxcore.rays.types import Rays
from pipelines.rays.caster import Caster
from pipelines.rays.tiles import RayTile, cast_table

_TILT = math.radians(23.44)
_DAYS_IN_A_YEAR, _DAYS_SINCE_MIDWINTER = 365, 10  # on the first of January
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_MIDDLE_OF_THE_TOP = np.array([(0.5, 1, 0.5)], np.float32)


def sky_directions(count: int) -> NDArray[np.float64]:
    """Returns a spiral over the upper half of the sphere, in which each has an equal patch."""
    steps = np.arange(count)
    spiral = look_direction(steps * _GOLDEN_ANGLE, np.arcsin((steps + 0.5) / count))
    return np.asarray(spiral)


def sun_path(latitude: float, day: float | None, count: int) -> tuple[NDArray[np.float64], float]:
    """Returns the sun's direction in the middle of equal parts of the daytime, and its hours.

    North is -z and east is +x.
    """
    season = 2 * math.pi * ((day or 0) + _DAYS_SINCE_MIDWINTER) / _DAYS_IN_A_YEAR
    declination = 0 if day is None else -_TILT * math.cos(season)
    sunset = math.acos(np.clip(-math.tan(latitude) * math.tan(declination), -1, 1))
    hour_angles = sunset * (2 * (np.arange(count) + 0.5) / count - 1)
    to_pole, to_noon = math.sin(declination), math.cos(declination) * np.cos(hour_angles)
    east = -math.cos(declination) * np.sin(hour_angles)
    up = math.sin(latitude) * to_pole + math.cos(latitude) * to_noon
    north = math.cos(latitude) * to_pole - math.sin(latitude) * to_noon
    return np.stack([east, up, -north], axis=-1), 24 * sunset / math.pi


def open_share(
    caster: Caster, cells: NDArray[np.int32], directions: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Returns the share of the directions in which nothing lies, from the top of each cell."""
    aims, counts, lock = directions.astype(np.float32), np.zeros(len(cells), int), threading.Lock()
    ranges = np.full(1, np.inf, np.float32)

    # A row is one direction, so that a tile's rays run side by side.
    def rays_of(tile: RayTile) -> Rays:
        origins = np.tile(cells[tile.columns], (tile.shape[0], 1))
        return Rays(
            origins=_MIDDLE_OF_THE_TOP,
            origin_cells=origins,
            directions=tile.by_row(aims),
            ranges=ranges,
        )

    def keep(tile: RayTile, hits: Hits) -> None:
        clear = np.count_nonzero(np.reshape(is_clear(hits.status), tile.shape), axis=0)
        with lock:
            counts[tile.columns] += clear

    cast_table(caster.with_options(status_only=True), (len(aims), len(cells)), rays_of, keep)
    return (counts / len(aims)).astype(np.float32)
