"""`voxjax raycast`."""

import enum
import math
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from jaxcore import Hits, RayStatus
from pipelines.cli import common
from pipelines.cli.terminal import progress_bar, report
from pipelines.output import check_destination
from pipelines.rays.files.batch import RayBatch
from pipelines.rays.files.casting import cast_batches, open_rays
from pipelines.rays.files.hits import SUFFIXES, write_hits


class Stop(enum.StrEnum):
    blocks = enum.auto()
    fluids = enum.auto()
    both = enum.auto()


def raycast(
    path: common.WorldArgument,
    rays: Annotated[
        Path,
        typer.Argument(
            metavar="RAYS",
            help="A CSV file with ox,oy,oz,dx,dy,dz and maybe max_distance, or .npy or .npz.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="HITS", help="A .csv, .npy or .npz file to write.")],
    max_distance: Annotated[float, typer.Option(min=0, help="No ray goes further.")] = math.inf,
    stops: Annotated[Stop, typer.Option(help="What stops a ray.")] = Stop.blocks,
    through_unloaded: Annotated[
        bool, typer.Option("--through-unloaded", help="Treat unloaded space as air.")
    ] = False,
    seal_diagonals: Annotated[
        bool,
        typer.Option("--seal-diagonals", help="Stop rays between blocks that meet at an edge."),
    ] = False,
    blocks: common.BlocksOption = None,
    box: common.BoxOption = None,
    backend: common.BackendOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Cast a file of rays, and write a row for what each one hits."""
    check_destination(out, SUFFIXES)
    if out.exists() and out.samefile(rays):
        raise ValueError(f"{out}: the hits would overwrite the rays; choose another --out")
    batches = open_rays(rays)
    world = common.open_world(path, blocks, box)
    mask = world.stop_mask(("blocks", "fluids") if stops is Stop.both else stops.value)
    counts = np.zeros(len(RayStatus), np.int64)

    def cast(batch: RayBatch) -> Hits:
        hits = world.raycast(
            batch.origins,
            batch.directions,
            np.minimum(batch.ranges, max_distance),
            mask,
            through_unloaded=through_unloaded,
            seal_diagonals=seal_diagonals,
            backend=backend,
        )
        counts[:] += np.bincount(hits.status, minlength=len(counts))
        return hits

    with progress_bar("Casting") as progress:
        write_hits(out, cast_batches(rays, batches, cast, progress), world.blocks)

    outcomes = {
        status.name.lower(): int(counts[status])
        for status in RayStatus
        if status != RayStatus.INVALID
    }
    result = {"rays": int(counts.sum()), **outcomes}
    lines = {name.replace("_", " "): f"{count:,}" for name, count in result.items()}
    report(result | {"out": str(out)}, lines | {"written to": out}, as_json)
