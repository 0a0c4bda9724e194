"""`voxjax demo`."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from jaxcore.backends import choose_backend
from pipelines.cli.common import BackendOption, JsonOption
from pipelines.cli.terminal import progress_bar, report
from pipelines.pictures.camera import looking
from pipelines.pictures.picture import Picture
from pipelines.pictures.render import render
from pipelines.support.files import check_destination
from pipelines.world import terrain
from pipelines.world.world import World

_WORLD_SIZE = (192, 112, 192)
_CAMERA = looking(eye=(-134, 170, -112), target=(86, 27, 88), size=(1250, 800), degrees=33)
_DUSK = 0.36


def demo(
    out: Annotated[Path, typer.Option(help="Where the picture goes.")] = Path("voxjax-demo.png"),
    seed: Annotated[int, typer.Option(min=0, help="Chooses the landscape.")] = 0,
    backend: BackendOption = None,
    as_json: JsonOption = False,
) -> None:
    """Generate a world, light it, cast a million rays and draw a picture."""
    check_destination(out, (".png",))
    chosen = choose_backend(backend)
    ids = terrain.generate(_WORLD_SIZE, seed)
    world = World.from_array(ids, terrain.BLOCKS)
    eye, directions = np.array(_CAMERA.eye, np.float32), _CAMERA.directions()
    rays = directions.size // 3

    with progress_bar("Lighting and casting"):
        light_seconds = _warm_seconds(lambda: world.relight(backend=chosen))
        ray_seconds = _warm_seconds(lambda: world.raycast(eye, directions, backend=chosen))
    with progress_bar("Drawing") as progress:
        Picture(render(world, _CAMERA, _DUSK, chosen, progress).pixels).save(out)

    result = {
        "backend": chosen,
        "cells": ids.size,
        "cells_per_second": ids.size / light_seconds,
        "rays": rays,
        "rays_per_second": rays / ray_seconds,
        "picture": str(out),
    }
    lines = {
        "world": f"{' x '.join(map(str, ids.shape))} cells, on the {chosen} back end",
        "light": f"{ids.size:,} cells in {_rate(ids.size, light_seconds)} cells a second",
        "rays": f"{rays:,} rays in {_rate(rays, ray_seconds)} rays a second",
        "picture": out,
    }
    report(result, lines, as_json)


def _warm_seconds(work: Callable[[], object]) -> float:
    """Times the second run, since the first also compiles."""
    work()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _rate(count: int, seconds: float) -> str:
    return f"{seconds * 1e3:,.1f} ms, {count / seconds / 1e6:,.1f} million"
