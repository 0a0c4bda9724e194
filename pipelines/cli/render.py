"""`voxjax render`."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from pipelines.cli import common, scenes
from pipelines.cli.terminal import progress_bar, report
from pipelines.pictures import render as pictures
from pipelines.pictures.camera import FIELD_OF_VIEW, LONGEST_SIDE, View
from pipelines.pictures.picture import SUFFIXES, Picture
from pipelines.pictures.surveys import view_in_world
from pipelines.pictures.views import camera_for
from pipelines.support.files import check_destination

Point = tuple[float, float, float]

_DEGREES = math.degrees(FIELD_OF_VIEW)


def render(
    path: common.WorldArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The PNG or JPEG to write.")],
    width: Annotated[int, typer.Option(min=1, max=LONGEST_SIDE)] = 1280,
    height: Annotated[int, typer.Option(min=1, max=LONGEST_SIDE)] = 800,
    eye: Annotated[
        Point | None, typer.Option(metavar="X Y Z", help="Default: above a corner.")
    ] = None,
    target: Annotated[
        Point | None, typer.Option(metavar="X Y Z", help="Default: the busiest part of the world.")
    ] = None,
    turn: Annotated[
        float, typer.Option(metavar="DEGREES", help="Moves the default eye round the world.")
    ] = 0,
    field_of_view: Annotated[
        float, typer.Option(min=1, max=179, help="From top to bottom, in degrees.")
    ] = _DEGREES,
    daylight: Annotated[float, typer.Option(min=0, max=1, help="0 is night, 1 is noon.")] = 1.0,
    calculation: common.CalculationOption = None,
    blocks: common.BlocksOption = None,
    box: common.BoxOption = None,
    skip_damaged: common.SkipDamagedOption = False,
    backend: common.BackendOption = None,
    voxel_size: scenes.VoxelSizeOption = None,
    up: scenes.UpOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Light a world and draw it."""
    check_destination(out, SUFFIXES)
    scene = scenes.open_scene(path, voxel_size, up, blocks=blocks, box=box)
    world = scene.world if scene else common.open_world(path, blocks, box, skip_damaged)
    if calculation:
        common.relight_in_memory(world, calculation, backend)
    with progress_bar("Drawing") as progress:
        angle = math.radians(field_of_view)
        asked = View(eye=eye, target=target, size=(width, height), field_of_view=angle)
        asked = view_in_world(scene, asked) if scene else asked
        camera = camera_for(world, asked | {"turn": math.radians(turn)})
        Picture(pictures.render(world, camera, daylight, backend, progress).pixels).save(out)

    points = np.stack([camera.eye, camera.target])
    eye_at, target_at = np.round(scene.from_world(points) if scene else points, 2).tolist()
    view = {"eye": eye_at, "target": target_at}
    lines = {name: " ".join(map(str, point)) for name, point in view.items()}
    result = {"out": str(out), "width": width, "height": height, **view}
    report(result, {"picture": f"{out}, {width} x {height}", **lines}, as_json)
