"""`voxjax map`."""

from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import common, scenes
from pipelines.cli.terminal import progress_bar, report
from pipelines.pictures.atlas import map_world
from pipelines.pictures.maps import top_down


def map_command(
    path: common.WorldArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The PNG or JPEG to write.")],
    night: Annotated[
        bool, typer.Option("--night", help="Dim the sky, so that the light of lamps shows.")
    ] = False,
    scale: Annotated[int, typer.Option(metavar="N", help="Blocks along the side of a pixel.")] = 1,
    blocks: common.BlocksOption = None,
    box: common.BoxOption = None,
    skip_damaged: common.SkipDamagedOption = False,
    workers: common.WorkersOption = 1,
    scheduler: common.SchedulerOption = None,
    voxel_size: scenes.VoxelSizeOption = None,
    up: scenes.UpOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Draw a world from above by its stored light, with a pixel for each block. North is up."""
    for_worlds = {"blocks": blocks, "box": box, "night": night, "scale": scale != 1}
    if scene := scenes.open_scene(path, voxel_size, up, out, **for_worlds):
        top_down(scene).save(out)
        report({"out": str(out)}, {"picture": out}, as_json)
        return
    with progress_bar("Drawing") as progress:
        picture, bounds = map_world(
            path,
            out,
            night=night,
            scale=scale,
            blocks=blocks,
            box=common.box_of(box),
            skip_damaged=skip_damaged,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    (height, width, _), (x, _, z) = picture.pixels.shape, bounds.low
    result = {"out": str(out), "width": width, "height": height, "scale": scale, "x": x, "z": z}
    lines = {"picture": f"{out}, {width} x {height}", "top left": f"x {x}, z {z}"}
    report(result, lines, as_json)
