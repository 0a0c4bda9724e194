"""`relight_world`: checks what it is asked, and starts the job."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Generator, Sequence
from pathlib import Path

from jaxcore.backends import check_backend_name
from jaxcore.sections import SIDE
from pipelines.formats.minecraft.reader import MinecraftSource
from pipelines.formats.opening import (
    BlockSources,
    Dimensions,
    Location,
    definition_paths,
    existing,
    open_dimensions,
)
from pipelines.formats.whole import WholeSource
from pipelines.formats.zarr.layout import is_store
from pipelines.saves import guards
from pipelines.saves.convert import convert_world
from pipelines.saves.job import Job
from pipelines.saves.tasks import Outcome, RegionTask, RelightReport, Settings
from pipelines.saves.workers import check_workers, starting_workers
from pipelines.support.errors import DamageWarning
from pipelines.support.files import workspace
from pipelines.support.locks import with_folder_locked
from pipelines.support.work import Progress, silent
from pipelines.voxels.contents import warn_of_damage, warn_of_unknown
from pipelines.voxels.rules import check_calculation

TILE_SIZE = 512


def relight_world(
    path: Location,
    out: Location | None = None,
    *,
    in_place: bool = False,
    blocks: BlockSources = None,
    calculation: str | None = None,
    sky: bool | None = None,
    allow_unknown: bool = False,
    workers: int = 1,
    scheduler: str | None = None,
    tile_size: int = TILE_SIZE,
    restart: bool = False,
    backend: str | None = None,
    progress: Progress = silent,
) -> RelightReport:
    """Relights a saved world of any size, in all its dimensions, and writes it back.

    The light is that of `World.open(path).relight()`, whatever the tiles and the workers. If the
    call is interrupted, the same call resumes it. A damaged chunk is carried over as it was, and
    is named in a warning and in the report.

    Args:
        path: A Minecraft or Hytale world, a folder of regions, one region, or a store. A build or a
            map holds no light, so its copy is a store, and its job can only be restarted.
        out: A new or empty folder, which becomes a complete copy of the world.
        in_place: Replaces the world's own files instead, each in one step.
        blocks: Block definitions, as for `World.open`.
        calculation: As for `World.relight`.
        sky: Whether a Minecraft dimension has sky light. By default its type tells.
        allow_unknown: Takes blocks without a definition for solid and dark. Otherwise they are an
            error, since the game would keep the wrong light.
        workers: The number of local processes. With more than one, a script must make this call
            under `if __name__ == "__main__":`.
        scheduler: The address of a Dask scheduler, whose workers see the same paths.
        tile_size: The width in cells, a multiple of 32, of what a worker lights at once.
        restart: Discards the work of an interrupted job instead of resuming it.
        backend: One of `jaxcore.available_backends()`. The default is each worker's fastest.
        progress: Is called with the number of regions done and their total.

    Returns:
        How many chunks were lit, and what was left as it was.
    """
    if in_place == (out is not None):
        raise ValueError("give either out, for a relit copy, or in_place=True")
    if not isinstance(tile_size, int) or tile_size <= 0 or tile_size % SIDE:
        raise ValueError(f"the tile size must be a multiple of {SIDE} cells, not {tile_size!r}")
    check_workers(workers, scheduler)
    check_backend_name(backend)

    # Workers may have another working folder.
    world = existing(path).absolute()
    definitions = [source.absolute() for source in definition_paths(blocks)]

    def run_tasks(tasks: Sequence[RegionTask]) -> Generator[Outcome, None, None]:
        with starting_workers(min(workers, len(tasks)), scheduler) as pool:
            yield from pool.run(tasks)

    def run() -> RelightReport:
        nonlocal world, calculation
        sources, passed_over = _dimensions(world, definitions, sky, in_place)
        defaults = sources[0].loader(with_light=False).contents
        calculation = str(defaults.calculation if calculation is None else calculation)
        check_calculation(calculation, defaults.rules)

        target = None if out is None else Path(out).expanduser().absolute()
        with contextlib.ExitStack() as held:
            if target is None:
                held.enter_context(guards.keeping_game_out(sources))
            else:
                guards.check_out(world, target)
                if isinstance(sources[0], WholeSource):  # only a store can hold its light
                    store = held.enter_context(workspace(target)) / "store"
                    convert_world(world, store, definitions)
                    world, sources = store, open_dimensions(store, []).sources
            folder = world if world.is_dir() else world.parent
            settings = Settings(
                folder, target or folder, calculation, tile_size, backend, allow_unknown
            )
            job = Job(world, sources, definitions, settings)
            report = job.run(restart, run_tasks, progress)

        report.passed_over = passed_over
        return report

    # The lock comes before the first read, so that no save can slip in between.
    report = with_folder_locked(world, run) if in_place and is_store(world) else run()
    warn_of_damage(report.notes, stacklevel=2)
    warn_of_unknown(report.unknown_blocks, stacklevel=2)
    for damage in report.damaged:
        warnings.warn(f"{damage}; it is carried over as it was", DamageWarning, stacklevel=2)
    return report


def _dimensions(
    world: Path, definitions: list[Path], sky: bool | None, in_place: bool
) -> Dimensions:
    sources, passed_over = open_dimensions(world, definitions)
    if in_place and isinstance(sources[0], WholeSource):
        raise ValueError(f"{world}: its format holds no light; --out (out=) writes a lit store")
    for source in sources if sky is not None else ():
        if not isinstance(source, MinecraftSource) or len(sources) > 1:
            raise ValueError(f"{world}: the sky can be chosen only for one Minecraft dimension")
        source.forced_sky = bool(sky)
    if in_place:  # one folder may be linked under two names
        sources = list({source.folder.resolve(): source for source in sources}.values())
    return Dimensions(sources, passed_over)
