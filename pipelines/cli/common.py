"""The arguments and steps that several commands share."""

import enum
import time
from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli.terminal import progress_bar
from pipelines.voxels.boxes import CellBox, as_corners
from pipelines.world.world import World


class CalculationName(enum.StrEnum):
    flood = enum.auto()
    seamless = enum.auto()
    fullbright = enum.auto()


class Backend(enum.StrEnum):
    native = enum.auto()
    scalar = enum.auto()
    portable = enum.auto()
    cuda = enum.auto()


DIFFERENCES, DAMAGE = 1, 3  # exit statuses

Corners = tuple[int, int, int, int, int, int]

WORLD_HELP = (
    "A Hytale or Minecraft world or region, a .vox, schematic, structure or prefab file, "
    "a LegacyShell map or a store. Most commands also take a mesh, a point cloud or a raster."
)
WorldArgument = Annotated[Path, typer.Argument(metavar="WORLD", help=WORLD_HELP)]
BlocksOption = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="PATH",
        help="Block definitions: a JSON table, assets or a .babylon file. Repeatable.",
    ),
]
BoxOption = Annotated[
    Corners | None,
    typer.Option(
        metavar="X0 Y0 Z0 X1 Y1 Z1",
        help="Only the cells between two corners, in any order. The higher ends are left out.",
    ),
]
CalculationOption = Annotated[
    CalculationName | None,
    typer.Option(metavar="NAME", help="flood (the default for Hytale), seamless or fullbright."),
]
BackendOption = Annotated[
    Backend | None,
    typer.Option(metavar="NAME", help="native, scalar, portable or cuda. Default: the fastest."),
]
WorkersOption = Annotated[
    int, typer.Option(min=1, metavar="N", help="Local processes. Default: one, on all cores.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of a Dask scheduler.")
]
SkipDamagedOption = Annotated[
    bool, typer.Option("--skip-damaged", help="Leave out chunks that cannot be read; name them.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def box_of(corners: Corners | None) -> CellBox:
    return as_corners(corners and (corners[:3], corners[3:]))


def open_world(
    path: Path, blocks: list[Path] | None, box: Corners | None, skip_damaged: bool
) -> World:
    with progress_bar("Reading") as progress:
        return World.open(
            path, blocks, box=box_of(box), skip_damaged=skip_damaged, progress=progress
        )


def relight_in_memory(
    world: World, calculation: CalculationName | None, backend: Backend | None
) -> float:
    """Returns the seconds that it took."""
    with progress_bar("Lighting") as progress:
        start = time.perf_counter()
        world.relight(calculation, backend=backend, progress=progress)
        return time.perf_counter() - start
