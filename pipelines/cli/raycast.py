"""`voxjax raycast`."""

import enum
import math
from pathlib import Path
from typing import Annotated

import typer

from jaxcore import RayStatus
from jaxcore.rays.types import MarchOptions
from pipelines.cli import common, scenes
from pipelines.cli.terminal import progress_bar, report
from pipelines.saves.raycast.job import cast_file
from pipelines.saves.raycast.region import Query, RowKind


class StopsChoice(enum.StrEnum):
    blocks = enum.auto()
    colliders = enum.auto()
    fluids = enum.auto()
    both = enum.auto()


def raycast(
    path: common.WorldArgument,
    rays: Annotated[
        Path,
        typer.Argument(
            metavar="RAYS",
            help="CSV or .parquet with ox,oy,oz,dx,dy,dz and maybe max_distance, or .npy or .npz.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="HITS", help="A .csv, .parquet, .npy or .npz file.")],
    segments: Annotated[
        bool, typer.Option("--segments", help="The rows are segments: ox,oy,oz,ex,ey,ez.")
    ] = False,
    sight: Annotated[
        bool,
        typer.Option("--sight", help="As --segments, but write only whether each end is seen."),
    ] = False,
    max_distance: Annotated[float, typer.Option(min=0, help="No ray goes further.")] = math.inf,
    stops: Annotated[
        StopsChoice, typer.Option(help="What stops a ray; both is blocks and fluids.")
    ] = StopsChoice.blocks,
    shapes: Annotated[
        bool, typer.Option(help="Hit blocks by their own shapes, or else as full cubes.")
    ] = True,
    through_unloaded: Annotated[
        bool, typer.Option("--through-unloaded", help="Treat unloaded space as air.")
    ] = False,
    seal_diagonals: Annotated[
        bool,
        typer.Option("--seal-diagonals", help="Stop rays between blocks that meet at an edge."),
    ] = False,
    blocks: common.BlocksOption = None,
    box: common.BoxOption = None,
    skip_damaged: common.SkipDamagedOption = False,
    workers: common.WorkersOption = 1,
    scheduler: common.SchedulerOption = None,
    backend: common.BackendOption = None,
    voxel_size: scenes.VoxelSizeOption = None,
    up: scenes.UpOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Cast a file of rays or segments, and write a row for what each one hits."""
    options = MarchOptions(
        through_unloaded, seal_diagonals, backend=backend.value if backend else None
    )
    kinds = ("blocks", "fluids") if stops is StopsChoice.both else stops.value
    kind = RowKind.SIGHT if sight else RowKind.SEGMENTS if segments else RowKind.RAYS
    query = Query(common.box_of(box), kinds, options, shapes, kind)
    for_worlds = {
        "blocks": blocks,
        "box": box,
        "seal_diagonals": seal_diagonals,
        "scheduler": scheduler,
    }
    with progress_bar("Casting") as progress:
        if scene := scenes.open_scene(path, voxel_size, up, out, **for_worlds):
            summary = scenes.cast_in_scene(scene, rays, out, query, max_distance)
        else:
            summary = cast_file(
                path,
                rays,
                out,
                blocks=blocks,
                skip_damaged=skip_damaged,
                query=query,
                max_distance=max_distance,
                workers=workers,
                scheduler=scheduler,
                progress=progress,
            )
    counts = summary.counts
    outcomes = {
        status.name.lower(): counts[status] for status in counts if status != RayStatus.INVALID
    }
    result = {"rays": sum(counts.values()), **outcomes, "regions_loaded": summary.regions}
    if sight:
        result["visible"] = counts[RayStatus.OUT_OF_RANGE] + counts[RayStatus.LEFT_WORLD]
    result["regions_read_for_ids"] = summary.regions_read_for_ids
    lines = {name.replace("_", " "): f"{count:,}" for name, count in result.items()}
    report(result | {"out": str(out), "names": summary.names}, lines | {"written to": out}, as_json)
