"""`voxjax bench`."""

import json
from typing import Annotated

import jax
import numpy as np
import typer

from jaxcore.backends import available_backends, is_on_cpu
from pipelines.bench.contests import (
    Timing,
    clip_contests,
    light_contests,
    ray_contests,
    rollout_contest,
    tie_contests,
    time_contests,
)
from pipelines.bench.twins import twin_contests
from pipelines.cli.common import JsonOption
from pipelines.cli.terminal import print_table, progress_bar
from pipelines.world import terrain
from pipelines.world.world import World

WRONG_ANSWERS = 1

_TILE, _HEIGHT = 256, 128  # cells
_RAYS_PER_COLUMN, _MOST_CLIP_TESTS = 16, 1 << 20


def bench(
    size: Annotated[
        int | None,
        typer.Option(
            min=64, metavar="BLOCKS", help="The world's width. Default: 256, or 1024 on a GPU."
        ),
    ] = None,
    rounds: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="The best of these counts.")
    ] = 3,
    baselines: Annotated[
        bool | None, typer.Option(help="Time the textbook algorithms too. Default: on a GPU.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check the kernels against references, and time them."""
    size = size or (_TILE if is_on_cpu() else 4 * _TILE)
    baselines, backends = not is_on_cpu() if baselines is None else baselines, available_backends()
    with progress_bar("Timing") as progress:
        tile, copies = (
            terrain.generate((min(size, _TILE), _HEIGHT, min(size, _TILE))),
            -(-size // _TILE),
        )
        ids = np.tile(tile, (copies, 1, copies))[:size, :, :size]
        world = World.from_array(ids, terrain.BLOCKS)
        contests = [
            *ray_contests(
                world, _RAYS_PER_COLUMN * size**2, backends, baselines, transfers=not is_on_cpu()
            ),
            *tie_contests(world, size**2, backends),
            *light_contests(world, backends, baselines),
            *clip_contests(min(size**2, _MOST_CLIP_TESTS), backends),
            *(twin_contests(world, size**2, backends[0]) if len(backends) > 1 else ()),
            rollout_contest(size),
        ]
        timings = time_contests(contests, rounds, progress)
    device = jax.local_devices()[0].device_kind
    if as_json:
        setting = {"device": device, "devices": jax.local_device_count(), "jax": jax.__version__}
        results = [timing._asdict() for timing in timings]
        print(json.dumps(setting | {"world": ids.shape, "results": results}, indent=2))
    else:
        shape = " x ".join(map(str, ids.shape))
        print(f"{jax.local_device_count()} x {device}, JAX {jax.__version__}, {shape} cells\n")
        header = "work", "kernel", "answers", "a second", "first call, s"
        print_table([header, *map(_as_row, timings)], "<<<>>")
    if not all(timing.is_right for timing in timings):
        raise typer.Exit(WRONG_ANSWERS)


def _as_row(timing: Timing) -> tuple[str, ...]:
    figures = f"{timing.per_second:,.0f}", f"+{timing.first_call_seconds:.2f}"
    return timing.work, timing.name, "right" if timing.is_right else "WRONG", *figures
