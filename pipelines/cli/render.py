"""`voxjax render`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from pipelines.cli import common
from pipelines.cli.terminal import progress_bar, report
from pipelines.output import check_destination
from pipelines.pictures import render as pictures
from pipelines.pictures.camera import Camera, overview
from pipelines.world.world import World

Point = tuple[float, float, float]


def render(
    path: common.WorldArgument,
    out: Annotated[Path, typer.Option(metavar="PNG", help="The picture to write.")],
    width: Annotated[int, typer.Option(min=1, max=16384)] = 1280,
    height: Annotated[int, typer.Option(min=1, max=16384)] = 800,
    eye: Annotated[
        Point | None, typer.Option(metavar="X Y Z", help="Default: above a corner.")
    ] = None,
    target: Annotated[
        Point | None, typer.Option(metavar="X Y Z", help="Default: the busiest part of the world.")
    ] = None,
    field_of_view: Annotated[
        float, typer.Option(min=1, max=179, help="From top to bottom, in degrees.")
    ] = Camera.field_of_view,
    daylight: Annotated[float, typer.Option(min=0, max=1, help="0 is night, 1 is noon.")] = 1.0,
    calculation: common.CalculationOption = None,
    blocks: common.BlocksOption = None,
    box: common.BoxOption = None,
    backend: common.BackendOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Relight a world and draw it."""
    check_destination(out, (".png",))
    world = common.open_world(path, blocks, box)
    common.relight_in_memory(world, calculation, backend)
    with progress_bar("Drawing") as progress:
        camera = _place_camera(world, eye, target, width / height, field_of_view)
        pixels = pictures.render(world, camera, (width, height), daylight, backend, progress)
    common.save_picture(out, pixels)

    view = {name: np.round(getattr(camera, name), 2).tolist() for name in ("eye", "target")}
    lines = {name: " ".join(map(str, point)) for name, point in view.items()}
    result = {"out": str(out), "width": width, "height": height, **view}
    report(result, {"picture": f"{out}, {width} x {height}", **lines}, as_json)


def _place_camera(
    world: World, eye: Point | None, target: Point | None, aspect: float, field_of_view: float
) -> Camera:
    if eye and target:
        return Camera(eye, target, field_of_view)
    default = overview(world, aspect, field_of_view)
    if target:  # the default view, moved over to the target
        offset = np.subtract(default.eye, default.target)
        return Camera(np.add(target, offset), target, field_of_view)
    return Camera(eye or default.eye, default.target, field_of_view)
