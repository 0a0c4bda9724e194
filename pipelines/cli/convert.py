"""`voxjax convert`."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import common
from pipelines.cli.terminal import progress_bar, report
from pipelines.formats.opening import is_named_as_a_file
from pipelines.formats.source import LEFT_OUT
from pipelines.formats.zarr.header import read_header
from pipelines.saves.convert import convert_to_build, convert_world
from pipelines.voxels.contents import warn_of_unknown


def convert(
    path: common.WorldArgument,
    out: Annotated[Path, typer.Option(metavar="DEST", help="A store's folder, or a build's file.")],
    blocks: common.BlocksOption = None,
    box: common.BoxOption = None,
    skip_damaged: common.SkipDamagedOption = False,
    allow_loss: Annotated[
        bool, typer.Option("--allow-loss", help="Leave out contents that a build cannot carry.")
    ] = False,
    as_json: common.JsonOption = False,
) -> None:
    """Import a world into a zarr store, or export it as a .schem, .prefab.json or .vox.

    Exits with 3 if damaged chunks were left out.
    """
    out, within = out.expanduser(), common.box_of(box)
    with progress_bar("Converting") as progress:
        if is_named_as_a_file(out):
            build = convert_to_build(
                path,
                out,
                blocks,
                within,
                skip_damaged=skip_damaged,
                allow_loss=allow_loss,
                progress=progress,
            )
            unknown, warned, bounds = (
                build.source.count_unknown(),
                [*build.source.warnings],
                build.box,
            )
            counts = {"states": len(build.blocks) + 1}
        else:
            unknown, warned = convert_world(
                path, out, blocks, within, skip_damaged=skip_damaged, progress=progress
            )
            header = read_header(out)
            bounds = header.bounds
            counts = {"states": len(header.blocks), "shards": len(header.shards)}
    warn_of_unknown(unknown, stacklevel=1)
    shards = f" in {counts['shards']:,} shards" if "shards" in counts else ""
    lines = {
        "bounds": " to ".join(map(str, bounds)),
        "content": f"{counts['states']:,} block states{shards}",
        "written to": out,
    }
    report({"out": str(out), "bounds": bounds, **counts}, lines, as_json)
    raise typer.Exit(common.DAMAGE if any(each.endswith(LEFT_OUT) for each in warned) else 0)
