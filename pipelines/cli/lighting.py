"""`voxjax lighting`: the manager's commands, on a saved world."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import common
from pipelines.cli.terminal import progress_bar, report
from pipelines.formats.opening import existing
from pipelines.formats.zarr.layout import is_store
from pipelines.formats.zarr.writer import StoreWriter, write_store
from pipelines.voxels.stored_light import Validity
from pipelines.world.manager import LightingInfo, LightingManager, describe
from pipelines.world.world import World, view_of

app = typer.Typer(help="Look at a saved world's light, or renew a store's.", no_args_is_help=True)

StoreArgument = Annotated[
    Path, typer.Argument(metavar="STORE", help="A store, which is rewritten.")
]


@app.command()
def calculation(
    name: Annotated[common.CalculationName, typer.Argument(metavar="flood|seamless|fullbright")],
    path: StoreArgument,
    backend: common.BackendOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Make this the store's calculation, and light what is not yet lit by it."""
    _renew(path, f"calculation {name.value}", backend, as_json, new_default=name.value)


@app.command()
def invalidate(
    path: StoreArgument,
    one: Annotated[
        tuple[int, int, int] | None,
        typer.Option(metavar="X Y Z", help="Only the section that holds this block."),
    ] = None,
    backend: common.BackendOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Discard the store's light, and compute it again."""
    line = "invalidate --one {} {} {}".format(*one) if one else "invalidate"
    _renew(path, line, backend, as_json)


@app.command()
def info(
    path: common.WorldArgument,
    detail: Annotated[
        bool, typer.Option("--detail", help="Also count the sections with local and global light.")
    ] = False,
    blocks: common.BlocksOption = None,
    box: common.BoxOption = None,
    skip_damaged: common.SkipDamagedOption = False,
    as_json: common.JsonOption = False,
) -> None:
    """Show the calculation, and how many sections are due to be lit."""
    world = common.open_world(path, blocks, box, skip_damaged)
    is_of_a_game = world.stored is not None and view_of(world).format.game is not None
    found = _as_the_game_has_it(world) if is_of_a_game else LightingManager(world).info()
    report(dataclasses.asdict(found), describe(found, detail), as_json)


def _renew(
    path: Path, line: str, backend: str | None, as_json: bool, new_default: str | None = None
) -> None:
    """Runs one of the manager's commands on a store, lights what is due, and saves the result."""
    store, result, lines = existing(path), dict[str, object](), dict[str, object]()
    if not is_store(store):
        raise ValueError(
            f"{path}: not a store; `voxjax convert` makes one, and `voxjax relight` writes light "
            "into a game's own files"
        )

    def fill(writer: StoreWriter) -> None:
        world = common.open_world(store, blocks=None, box=None, skip_damaged=False)
        manager = LightingManager(world, new_default, backend=backend)
        answer, due = manager.command(line), manager.queue_size
        with progress_bar("Lighting") as progress:
            while manager.step():
                progress(due - manager.queue_size, due)
        writer.calculation = new_default
        with progress_bar("Saving") as progress:
            view_of(world).write(writer, progress)
        result.update(dataclasses.asdict(manager.info()), lit=due)
        lines.update({"done": answer, "lit": f"{due:,} sections", "written to": path})

    write_store(store, fill)  # its lock is held from before the store is read
    report(result, lines, as_json)


def _as_the_game_has_it(world: World) -> LightingInfo:
    """Describes the light that a world's files hold.

    The sections are the game's own, and the queue is those that it has not lit.
    """
    assert world.stored is not None
    validities = [validity for _, validity in world.stored._validities()]
    lit = validities.count(Validity.VALID)
    counts = len(validities), world.stored._count_with_local_light(), lit
    return LightingInfo(view_of(world).calculation.name, len(validities) - lit, 0, *counts)
