"""`voxjax convert`."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import common
from pipelines.cli.terminal import progress_bar, report
from pipelines.formats.zarr.header import read_header
from pipelines.jobs.convert import convert_world
from pipelines.voxels.contents import warn_of_unknown


def convert(
    path: common.WorldArgument,
    out: Annotated[Path, typer.Option(metavar="STORE", help="The folder to write.")],
    blocks: common.BlocksOption = None,
    box: common.BoxOption = None,
    skip_damaged: common.SkipDamagedOption = False,
    as_json: common.JsonOption = False,
) -> None:
    """Import a world, with its stored light, into a zarr store."""
    out = out.expanduser()
    with progress_bar("Converting") as progress:
        unknown = convert_world(
            path, out, blocks, common.box_of(box), skip_damaged=skip_damaged, progress=progress
        )
    warn_of_unknown(unknown, stacklevel=1)
    header = read_header(out)
    result = {
        "out": str(out),
        "bounds": header.bounds,
        "states": len(header.blocks),
        "shards": len(header.shards),
    }
    lines = {
        "bounds": " to ".join(map(str, header.bounds)),
        "content": f"{len(header.blocks):,} block states in {len(header.shards):,} shards",
        "written to": out,
    }
    report(result, lines, as_json)
