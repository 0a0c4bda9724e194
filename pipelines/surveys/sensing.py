"""Reads a sensor in poses that are given in NumPy."""

from typing import Any

import numpy as np

from jaxcore import Hits, Readings
from jaxcore.batching import leading_axes
from jaxcore.melee.projections import orientation
from jaxcore.rays.types import Rays
from jaxcore.sensors import Sensor
from pipelines.rays.inputs import split_origins
from pipelines.rays.queries import Scene
from pipelines.surveys.tiles import Tile, cast_table


def read_sensor(scene: Scene, sensor: Sensor, positions: Any, angles: list[Any]) -> Readings:
    batch, beams = leading_axes(positions, angles), sensor._beams().reshape(-1, 3)
    offsets, cells = split_origins(np.broadcast_to(positions, (*batch, 3)).reshape(-1, 3))
    turns = orientation(*(np.broadcast_to(angle, batch).ravel() for angle in angles))
    axes = np.ascontiguousarray(turns.mT, np.float32)
    ranges = np.full(1, sensor.max_distance, np.float32)
    shape = len(offsets), len(beams)
    distance, block = np.empty(shape, np.float32), np.empty(shape, np.int32)

    def rays_of(tile: Tile) -> Rays:
        directions = (beams[tile.columns] @ axes[tile.rows]).reshape(-1, 3)
        return Rays._make([tile.by_row(offsets), tile.by_row(cells), directions, ranges])

    def keep(tile: Tile, hits: Hits) -> None:
        distance[tile] = hits.distance.reshape(tile.shape)
        block[tile] = hits.block.reshape(tile.shape)

    cast_table(scene, shape, rays_of, keep)
    return Readings(*(f.reshape(*batch, sensor.rows, sensor.columns) for f in (distance, block)))
