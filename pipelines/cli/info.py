"""`voxjax info`."""

from pathlib import Path
from typing import Annotated, Any

import jax
import typer

from jaxcore import available_backends
from jaxcore.backends import choose_backend
from jaxcore.native.library import instruction_set
from pipelines.cli import scenes
from pipelines.cli.common import (
    WORLD_HELP,
    BlocksOption,
    BoxOption,
    JsonOption,
    SchedulerOption,
    SkipDamagedOption,
    WorkersOption,
    box_of,
)
from pipelines.cli.terminal import progress_bar, report
from pipelines.saves.describe import describe_world
from pipelines.support.version import __version__

_COMMONEST = 8


def info(
    path: Annotated[Path | None, typer.Argument(metavar="[WORLD]", help=WORLD_HELP)] = None,
    blocks: BlocksOption = None,
    box: BoxOption = None,
    skip_damaged: SkipDamagedOption = False,
    workers: WorkersOption = 1,
    scheduler: SchedulerOption = None,
    voxel_size: scenes.VoxelSizeOption = None,
    up: scenes.UpOption = None,
    as_json: JsonOption = False,
) -> None:
    """Describe a world, and the back ends that are installed."""
    result: dict[str, Any] = {}
    lines: dict[str, object] = {}
    if path and (scene := scenes.open_scene(path, voxel_size, up, blocks=blocks, box=box)):
        result = scenes.describe_scene(scene)
        lines = _scene_for_people(result)
    elif path:
        with progress_bar("Reading") as progress:
            summary = describe_world(
                path,
                blocks=blocks,
                box=box_of(box),
                skip_damaged=skip_damaged,
                workers=workers,
                scheduler=scheduler,
                progress=progress,
            )
        result = dict(vars(summary))
        lines = _for_people(result)
    result |= {
        "version": __version__,
        "device": jax.devices()[0].device_kind,
        "backends": available_backends(),
        "default_backend": choose_backend(None),
        "instruction_set": instruction_set(),
    }
    named = (
        f"{name} ({instruction_set()})" if name == "native" else name for name in result["backends"]
    )
    lines |= {
        "voxjax": f"{result['version']}, with JAX {jax.__version__} on {result['device']}",
        "back ends": f"{', '.join(named)}; the default is {result['default_backend']}",
    }
    report(result, lines, as_json)


def _scene_for_people(scene: dict[str, Any]) -> dict[str, object]:
    corners = (" ".join(f"{number:.10g}" for number in corner) for corner in scene["bounds"])
    return {
        "cells": f"{scene['block_cells']:,} of {scene['voxel_size']:g} {scene['unit'] or 'units'}",
        "bounds": " to ".join(corners),
        "commonest": [f"{count:>13,}  {name}" for name, count in scene["blocks"].items()],
    }


def _for_people(world: dict[str, Any]) -> dict[str, object]:
    commonest = list(world["blocks"].items())[:_COMMONEST]
    stored = world["stored_light_sections"].items()
    light = ", ".join(f"{count:,} sections {kind.replace('_', ' ')}" for kind, count in stored)
    return {
        "format": world["format"] + (f", {world['chunks']:,} chunks" if world["chunks"] else ""),
        "bounds": " to ".join(map(str, world["bounds"])),
        "cells": f"{world['loaded_cells']:,} loaded, {world['block_cells']:,} with a block, "
        f"{world['fluid_cells']:,} with a fluid",
        "blocks": f"{len(world['blocks']):,} names in {world['states']:,} states",
        "undefined": f"{len(world['unknown_blocks']):,} names of blocks and fluids",
        "commonest": [f"{count:>13,}  {name}" for name, count in commonest],
        "stored light": light or "none",
    }
