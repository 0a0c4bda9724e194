"""How much of the sky, or of the sun's path, can be seen from points."""

import math
import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore import Hits, look_direction
from jaxcore.rays.along import SUM_ALONG_RAYS
from jaxcore.rays.cast import is_clear
from jaxcore.rays.tallies import through_all
from jaxcore.rays.types import Rays
from pipelines.rays.caster import Caster
from pipelines.rays.tiles import RayTile, cast_table

_TILT = math.radians(23.44)
_DAYS_IN_A_YEAR, _DAYS_SINCE_MIDWINTER = 365, 10  # on the first of January
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_NO_LIMIT = np.full(1, np.inf, np.float32)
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


def cosine_directions(count: int) -> NDArray[np.float64]:
    """Returns a spiral in which each brings the same light to a level surface from an even sky."""
    steps = np.arange(count)
    spiral = look_direction(steps * _GOLDEN_ANGLE, np.arccos(np.sqrt((steps + 0.5) / count)))
    return np.asarray(spiral)


class Receivers(NamedTuple):
    """Points on which light falls.

    Attributes:
        offsets: `[#point, 3]` float32, from their cells.
        normals: `[point, 3]`. No light comes from behind them.
        turns: `[point, 3, 3]`, which turn the directions for each point.
    """

    offsets: NDArray[np.float32]
    cells: NDArray[np.int32]
    normals: NDArray[np.float32] | None = None
    turns: NDArray[np.float32] | None = None


def open_share(
    caster: Caster, cells: NDArray[np.int32], directions: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Returns the share of the directions in which nothing lies, from the top of each cell."""
    counts = exposure(
        caster, Receivers(_MIDDLE_OF_THE_TOP, cells), directions, np.ones(len(directions))
    )
    return (counts / len(directions)).astype(np.float32)


def exposure(
    caster: Caster,
    receivers: Receivers,
    directions: NDArray[np.float64],
    weights: NDArray[np.float64],
    extinction: NDArray[np.float32] | None = None,
) -> NDArray[np.float64]:
    """Sums for each point the weights of the directions in which nothing stops a ray.

    With an `extinction` for each block, per block of the way, each weight is dimmed by Beer's law.
    """
    (offsets, cells, normals, turns), aims = receivers, directions.astype(np.float32)
    totals, lock = np.zeros(len(cells)), threading.Lock()
    under_way: dict[tuple[int, int], Rays] = {}

    # A row is one direction, so that a tile's rays run side by side.
    def rays_of(tile: RayTile) -> Rays:
        if turns is None:
            own = tile.by_row(aims)
        else:
            own = np.einsum("pij,dj->dpi", turns[tile.columns], aims[tile.rows]).reshape(-1, 3)
        rays = Rays(
            origins=tile.by_column(offsets),
            origin_cells=tile.by_column(cells),
            directions=own,
            ranges=_NO_LIMIT if normals is None else _ranges_in_front(tile, own, normals),
        )
        under_way[tile.rows.start, tile.columns.start] = rays
        return rays

    def keep(tile: RayTile, hits: Hits) -> None:
        rays = under_way.pop((tile.rows.start, tile.columns.start))
        shares = np.asarray(is_clear(hits.status), np.float32)
        if extinction is not None and len(clear := np.flatnonzero(shares)):
            shares[clear] = np.exp(-_optical_depths(caster, rays, clear, extinction))
        sums = np.einsum("d,dp->p", weights[tile.rows], shares.reshape(tile.shape))
        with lock:
            totals[tile.columns] += sums

    cast_table(caster.with_options(status_only=True), (len(aims), len(cells)), rays_of, keep)
    return totals


def _ranges_in_front(
    tile: RayTile, directions: np.ndarray, normals: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Gives a negative range, which is never clear, to rays behind a normal or the horizon."""
    aims = np.broadcast_to(directions, (math.prod(tile.shape), 3)).reshape(*tile.shape, 3)
    is_lit = (np.einsum("dpi,pi->dp", aims, normals[tile.columns]) > 0) & (aims[..., 1] > 0)
    return np.where(is_lit, _NO_LIMIT, np.float32(-1)).ravel()


def _optical_depths(
    caster: Caster, rays: Rays, chosen: NDArray[np.intp], extinction: NDArray[np.float32]
) -> NDArray[np.float32]:
    some = Rays(*(field if len(field) == 1 else np.take(field, chosen, axis=0) for field in rays))
    executor, search = caster.executor, through_all(caster.grid)
    depths = executor.call(
        SUM_ALONG_RAYS, search=search, rays=executor.padded(some), weights=extinction
    )
    return np.asarray(depths)[: len(chosen)]
