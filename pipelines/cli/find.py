"""`voxjax find`."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import common, scenes
from pipelines.cli.terminal import progress_bar, report
from pipelines.saves.find import find_blocks

_COMMONEST = 8


def find(
    path: common.WorldArgument,
    wanted: Annotated[
        list[str],
        typer.Argument(metavar="BLOCK...", help="Names, or states such as 'oak_log[axis=y]'."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The .csv or .parquet to write. Default: only count."),
    ] = None,
    blocks: common.BlocksOption = None,
    box: common.BoxOption = None,
    skip_damaged: common.SkipDamagedOption = False,
    workers: common.WorkersOption = 1,
    scheduler: common.SchedulerOption = None,
    voxel_size: scenes.VoxelSizeOption = None,
    up: scenes.UpOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """List the cells of a block as CSV or Parquet, with the columns x, y, z and block."""
    with progress_bar("Searching") as progress:
        if scene := scenes.open_scene(path, voxel_size, up, blocks=blocks, box=box):
            counts = scenes.find_in_scene(scene, wanted, out)
        else:
            counts = find_blocks(
                path,
                wanted,
                out,
                blocks=blocks,
                box=common.box_of(box),
                skip_damaged=skip_damaged,
                workers=workers,
                scheduler=scheduler,
                progress=progress,
            )
    cells, commonest = sum(counts.values()), list(counts.items())[:_COMMONEST]
    lines: dict[str, object] = {
        "found": f"{cells:,} cells in {len(counts):,} states",
        "commonest": [f"{count:>13,}  {name}" for name, count in commonest],
        "written to": [out] if out else [],
    }
    report({"cells": cells, "states": counts, "out": out and str(out)}, lines, as_json)
