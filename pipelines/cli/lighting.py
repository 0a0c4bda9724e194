"""`voxjax lighting`: the manager's commands, on a saved world."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from pipelines.cli import common
from pipelines.cli.terminal import progress_bar, report
from pipelines.formats.opening import existing
from pipelines.formats.zarr.layout import is_store
from pipelines.lighting.commands import describe
from pipelines.lighting.manager import LightingInfo, LightingManager
from pipelines.lighting.stored import Validity
from pipelines.world.world import World

app = typer.Typer(help="Look at a saved world's light, or renew a store's.", no_args_is_help=True)

StoreArgument = Annotated[
    Path, typer.Argument(metavar="STORE", help="A store, which is rewritten.")
]


@app.command()
def calculation(
    name: Annotated[common.Calculation, typer.Argument(metavar="flood|seamless|fullbright")],
    path: StoreArgument,
    backend: common.BackendOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Make this the store's calculation, and light what is not yet lit by it."""
    world = _open_store(path)
    manager = LightingManager(world, name.value, backend=backend)
    world._contents.calculation = name.value
    _settle_and_save(world, manager, path, f"the calculation is {name.value}", as_json)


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
    world = _open_store(path)
    manager = LightingManager(world, backend=backend)
    answer = manager.command("invalidate --one {} {} {}".format(*one) if one else "invalidate")
    _settle_and_save(world, manager, path, answer, as_json)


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
    is_of_a_game = world.stored is not None and world.format != "voxjax"
    found = _as_the_game_has_it(world) if is_of_a_game else LightingManager(world).info()
    report(dataclasses.asdict(found), describe(found, detail), as_json)


def _open_store(path: Path) -> World:
    if not is_store(existing(path)):
        raise ValueError(
            f"{path}: not a store; `voxjax convert` makes one, and `voxjax relight` writes light "
            "into a game's own files"
        )
    return common.open_world(path, blocks=None, box=None, skip_damaged=False)


def _settle_and_save(
    world: World, manager: LightingManager, path: Path, answer: str, as_json: bool
) -> None:
    due = manager.queue_size
    with progress_bar("Lighting") as progress:
        while manager.step():
            progress(due - manager.queue_size, due)
    with progress_bar("Saving") as progress:
        world.save(path, progress=progress)
    result = dataclasses.asdict(manager.info()) | {"lit": due}
    report(result, {"done": answer, "lit": f"{due:,} sections", "written to": path}, as_json)


def _as_the_game_has_it(world: World) -> LightingInfo:
    """The sections are the game's own, and the queue is those that it has not lit."""
    assert world.stored is not None
    validities = [validity for _, validity in world.stored._validities()]
    lit = validities.count(Validity.VALID)
    counts = len(validities), world.stored._count_with_local_light(), lit
    return LightingInfo(world._contents.calculation, len(validities) - lit, 0, *counts)
