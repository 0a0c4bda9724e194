"""What the commands do with a mesh, a point cloud or a raster, in its own coordinates."""

import enum
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from jaxcore import RayStatus
from pipelines.formats.opening import existing
from pipelines.formats.rays.arrays import RAYS, SEGMENTS, RayBatch
from pipelines.formats.rays.hits import as_records, block_names, write_hits, write_sight
from pipelines.formats.rays.opening import open_rays
from pipelines.formats.refusals import RASTER_SUFFIXES, SCENE_SUFFIXES
from pipelines.rays.inputs import InvalidRayError
from pipelines.saves.raycast.job import Summary, check_hits_file
from pipelines.saves.raycast.region import Query, RowKind
from pipelines.scenes import voxelising
from pipelines.scenes.frame import as_voxel_size
from pipelines.scenes.scene import Scene
from pipelines.support.errors import FormatError
from pipelines.support.files import check_destination, overlap, replacing


class UpAxis(enum.StrEnum):
    x = enum.auto()
    y = enum.auto()
    z = enum.auto()


VoxelSizeOption = Annotated[
    float | None,
    typer.Option(
        metavar="SIZE", help="For a mesh, points or a raster: a cell's side, in its unit."
    ),
]
UpOption = Annotated[
    UpAxis | None,
    typer.Option(metavar="AXIS", help="For a mesh or points. Default: z, or y in glTF."),
]


def open_scene(
    path: Path, size: float | None, up: UpAxis | None, out: Path | None = None, **for_worlds: object
) -> Scene | None:
    """Returns a file's scene, or None for a world.

    `for_worlds` are the command's options that only a world takes.
    """
    if path.suffix.lower() not in SCENE_SUFFIXES or not existing(path).is_file():
        if size is not None or up is not None:
            kinds = ", ".join(SCENE_SUFFIXES)
            raise ValueError(f"{path}: --voxel-size and --up are for {kinds} files")
        return None
    if given := [name for name, value in for_worlds.items() if value]:
        option = given[0].replace("_", "-")
        raise ValueError(f"{path}: --{option} is for worlds, and this is a scene")
    if out and overlap(existing(path), out.expanduser()):
        raise ValueError(f"{out}: it would replace its own source; choose another")
    if path.suffix.lower() in RASTER_SUFFIXES:
        if up not in (None, UpAxis.z):
            raise ValueError(f"{path}: a raster has z up")
        return Scene.from_heights(path, voxel_size=size)
    if size is None:
        raise ValueError(f"{path}: give --voxel-size, the side of a cell in the file's unit")
    return Scene(voxelising.of_file(path, as_voxel_size(size), up and up.value))


def describe_scene(scene: Scene) -> dict[str, object]:
    world = scene.world
    counts = _commonest_first(world.block_names[1:], world.block_counts()[1:])
    return {
        "format": world.format,
        "voxel_size": scene.voxel_size,
        "unit": scene.unit,
        "crs": scene.crs,
        "transform": scene.transform.tolist(),
        "bounds": scene.bounds.tolist(),
        "block_cells": sum(counts.values()),
        "blocks": counts,
    }


def _commonest_first(names: Sequence[str], counts: np.ndarray) -> dict[str, int]:
    order = np.argsort(-counts, kind="stable")
    return {names[index]: int(counts[index]) for index in order if counts[index]}


def find_in_scene(scene: Scene, wanted: Sequence[str], out: Path | None) -> dict[str, int]:
    """Writes the centres of the cells that hold some blocks, and returns their counts."""
    from pipelines.formats import cell_tables  # pyarrow takes a while to import

    world = scene.world
    cells = world.find(wanted)
    ids = world.blocks_at(cells)
    if out:
        check_destination(out, (".csv", ".parquet"))
        found = [(scene.from_world(cells + 0.5), ids, world.block_names)]
        with replacing(out) as file:
            if out.suffix.lower() == ".csv":
                cell_tables.write_csv(file, found)
            else:
                cell_tables.write_parquet(file, found, are_points=True)
    return _commonest_first(world.block_names, np.bincount(ids))


def cast_in_scene(
    scene: Scene, rays: Path, out: Path, query: Query, max_distance: float
) -> Summary:
    """Casts a file of rays in a scene, and writes their hits."""
    check_hits_file(out, rays)
    counts = np.zeros(len(RayStatus), np.int64)

    def batches() -> Iterator[np.ndarray]:
        counts[:] = 0  # an archive takes them more than once
        for batch in open_rays(rays, RAYS if query.kind is RowKind.RAYS else SEGMENTS):
            records = _cast_batch(scene, batch, query, max_distance, rays)
            counts[:] += np.bincount(records["status"], minlength=len(counts))
            yield records

    if query.kind is RowKind.SIGHT:
        write_sight(out, batches)
    else:
        write_hits(out, batches, scene.world.blocks)
    by_status = dict(zip(RayStatus, counts.tolist(), strict=True))
    names = list(block_names(scene.world.blocks))
    return Summary(by_status, names, regions=1, regions_read_for_ids=0)


def _cast_batch(
    scene: Scene, batch: RayBatch, query: Query, max_distance: float, path: Path
) -> np.ndarray:
    ranges, lines = np.minimum(batch.ranges, max_distance), (batch.origins, batch.directions)
    stops, backend = query.stops, query.options.backend
    if query.kind is not RowKind.RAYS and not np.isposinf(ranges).all():
        raise FormatError(f"{path}: a segment goes to its end, and takes no max_distance")
    try:
        if query.kind is RowKind.RAYS:
            return as_records(scene.raycast(*lines, ranges, stops, backend=backend))
        if query.kind is RowKind.SEGMENTS:
            return as_records(scene.cast_segments(*lines, stops, backend=backend))
        is_seen = scene.line_of_sight(*lines, stops, backend=backend)
    except InvalidRayError as error:
        row = batch.rows[error.index[0]]
        raise FormatError(f"{path}: row {row}: the ray {error.problem}") from error
    status = np.where(is_seen, RayStatus.OUT_OF_RANGE, RayStatus.HIT)
    return status.astype([("status", np.int8)])
