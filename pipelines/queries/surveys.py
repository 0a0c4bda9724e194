"""A world's queries in bulk: sensors, visibility, sun and sky."""

import abc
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import jaxcore
from jaxcore import Readings
from jaxcore.batching import as_count, device_arrays_in
from jaxcore.rays.types import MarchOptions, Stop
from jaxcore.sections import UNLOADED
from jaxcore.sensors import Sensor, check_sensor
from pipelines.queries.rows import Positions, require, require_vectors
from pipelines.rays.queries import Scene
from pipelines.rays.stops import Stops
from pipelines.surveys import sky
from pipelines.surveys.sensing import read_sensor
from pipelines.surveys.sight import sight_table
from pipelines.surveys.surface import Survey
from pipelines.world.boxes import EVERYWHERE, ScatteredCells, as_corners
from pipelines.world.state import WorldState


class SurveyQueries(abc.ABC):
    """Each makes its rays a tile at a time. `stops` and the other options are as for `raycast`."""

    _state: WorldState

    @abc.abstractmethod
    def _scene(self, stops: Stops, shapes: bool, options: MarchOptions) -> Scene: ...

    def sense(
        self,
        sensor: Sensor,
        positions: ArrayLike,
        yaw: ArrayLike = 0.0,
        pitch: ArrayLike = 0.0,
        roll: ArrayLike = 0.0,
        *,
        stops: Stops = None,
        shapes: bool = True,
        through_unloaded: bool = False,
        backend: str | None = None,
    ) -> Readings:
        """Reads a `Lidar` or a `DepthCamera` in each pose. See `jaxcore.sense` for the pose.

        NumPy in gives NumPy out, and device arrays in give device arrays out.
        """
        check_sensor(sensor)
        scene = self._scene(stops, shapes, MarchOptions(through_unloaded, backend=backend))
        places = require_vectors(positions, "positions")
        angles = [require(yaw, "yaw"), require(pitch, "pitch"), require(roll, "roll")]
        if not device_arrays_in((places, angles)):
            return read_sensor(scene, sensor, places, angles)
        offsets, cells, _ = Positions.of(places, "positions")
        return jaxcore.sense(
            scene.grid,
            sensor,
            offsets,
            *angles,
            stops=scene.stops != Stop.NOTHING.value,
            shapes=scene.stops == Stop.SHAPE.value,
            origin_cell=cells,
            through_unloaded=through_unloaded,
            backend=backend,
        )

    def visibility(
        self,
        eyes: ArrayLike,
        targets: ArrayLike | None = None,
        max_distance: float = math.inf,
        *,
        stops: Stops = None,
        shapes: bool = True,
        through_unloaded: bool = False,
        backend: str | None = None,
    ) -> NDArray[np.bool_]:
        """Returns the `line_of_sight` from every eye to every target within a distance.

        Both are `[..., 3]`, and the result has the eyes' leading axes and then the targets'.
        Without targets the eyes look at each other. If all are in loaded space, one ray answers for
        both directions.
        """
        scene = self._scene(stops, shapes, MarchOptions(through_unloaded, backend=backend))
        starts = require_vectors(np.asarray(eyes), "eyes")
        ends = starts if targets is None else require_vectors(np.asarray(targets), "targets")
        reach = _one_number(max_distance, "max_distance", 0, math.inf)
        # Unloaded space ends a ray that comes into it, but not one that starts in it.
        is_mutual = targets is None and (through_unloaded or self._are_loaded(starts))
        others = None if is_mutual else ends.reshape(-1, 3)
        seen = sight_table(scene, starts.reshape(-1, 3), others, reach)
        return seen.reshape(starts.shape[:-1] + ends.shape[:-1])

    def surface(
        self, box: tuple[ArrayLike, ArrayLike] | None = None, *, covered: bool = False
    ) -> NDArray[np.int32]:
        """Returns `[cell, 3]`, the highest floor of each column.

        A floor is a block that stops rays, with no such block right above it.

        Args:
            box: `(low, high)`, to look only among these cells.
            covered: Also gives the floors beneath those, as in caves and houses.
        """
        return self._state.surface(as_corners(box), bool(covered)).copy()

    def viewshed(
        self,
        eyes: ArrayLike,
        cells: ArrayLike | None = None,
        max_distance: float = math.inf,
        *,
        height: float = 0.5,
        stops: Stops = None,
        shapes: bool = True,
        through_unloaded: bool = False,
        backend: str | None = None,
    ) -> Survey:
        """Finds whether each eye sees the point `height` above the middle of each cell's top.

        Args:
            eyes: `[..., 3]`. The values are `[..., cell]`.
            cells: `[cell, 3]` integers. The default is the `surface`.
        """
        scene = self._scene(stops, shapes, MarchOptions(through_unloaded, backend=backend))
        starts, chosen = require_vectors(np.asarray(eyes), "eyes"), self._cells(cells)
        reach = _one_number(max_distance, "max_distance", 0, math.inf)
        lift = 0.5, 1 + _one_number(height, "height", 0, EVERYWHERE.high[1]), 0.5
        seen = sight_table(scene, starts.reshape(-1, 3), chosen, reach, lift)
        return Survey(chosen, seen.reshape(*starts.shape[:-1], len(chosen)))

    def sun_hours(
        self,
        cells: ArrayLike | None = None,
        *,
        latitude: float = 0.0,
        day: float | None = None,
        samples: int = 48,
        stops: Stops = None,
        shapes: bool = True,
        backend: str | None = None,
    ) -> Survey:
        """Finds for how many of a day's 24 hours the sun shines on the middle of each cell's top.

        North is -z and east is +x. Unloaded space casts no shadow.

        Args:
            cells: `[cell, 3]` integers. The default is the `surface`.
            latitude: In degrees north. By default the sun passes straight overhead.
            day: Of the year, from 1 to 366. The default is an equinox.
            samples: The number of rays, at even times from sunrise to sunset.
        """
        north = math.radians(_one_number(latitude, "latitude", -90, 90))
        date = None if day is None else _one_number(day, "day", 1, 366)
        directions, hours = sky.sun_path(north, date, as_count(samples, "samples"))
        chosen, scene = self._cells(cells), self._open_scene(stops, shapes, backend)
        return Survey(chosen, hours * sky.open_share(scene, chosen, directions))

    def open_sky(
        self,
        cells: ArrayLike | None = None,
        *,
        samples: int = 128,
        stops: Stops = None,
        shapes: bool = True,
        backend: str | None = None,
    ) -> Survey:
        """Finds the share of the sky's solid angle that is seen from the middle of each cell's top.

        See `sun_hours` for the arguments.
        """
        directions = sky.sky_directions(as_count(samples, "samples"))
        chosen, scene = self._cells(cells), self._open_scene(stops, shapes, backend)
        return Survey(chosen, sky.open_share(scene, chosen, directions))

    def _are_loaded(self, points: NDArray[Any]) -> bool:
        cells = ScatteredCells(np.floor(points).astype(np.int64))
        with self._state.lock:
            return UNLOADED not in self._state.store.read_cells(cells)

    def _open_scene(self, stops: Stops, shapes: bool, backend: str | None) -> Scene:
        return self._scene(stops, shapes, MarchOptions(through_unloaded=True, backend=backend))

    def _cells(self, given: ArrayLike | None) -> NDArray[np.int32]:
        if given is None:
            return self._state.surface(EVERYWHERE, covered=False)
        cells = np.asarray(given)
        if cells.dtype.kind not in "iu" or cells.ndim > 2:
            raise ValueError(f"cells must be [cell, 3] integers, not {cells.dtype} {cells.shape}")
        checked: NDArray[Any] = require_vectors(cells, "cells")
        return checked.reshape(-1, 3).astype(np.int32)


def _one_number(value: Any, name: str, least: float, most: float) -> float:
    if np.ndim(value) or np.asarray(value).dtype.kind not in "iuf" or not least <= value <= most:
        raise ValueError(f"{name} must be one number from {least:g} to {most:g}, not {value!r}")
    return float(value)
