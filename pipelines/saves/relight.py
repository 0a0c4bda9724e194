"""`relight_world`: checks what it is asked, and starts the job."""

from __future__ import annotations

import contextlib
import dataclasses
import warnings
from pathlib import Path
from typing import NamedTuple

from jaxcore.backends import check_backend_name
from jaxcore.sections import SIDE
from pipelines.formats.opening import BlockSources, Location, definition_paths, existing
from pipelines.formats.report import LearntRow, RelightReport
from pipelines.formats.source import ONE_DIMENSION_ONLY
from pipelines.saves import locks, stages
from pipelines.saves.convert import convert_world
from pipelines.saves.job import Job, Save
from pipelines.saves.learn import learn
from pipelines.saves.opening import open_dimensions, open_source
from pipelines.saves.scans import TILE_SIZE, Corners, Scan
from pipelines.saves.selections import Date, posix_time, select
from pipelines.saves.stages import RegionOutcome, RegionTask, UnknownBlocksError
from pipelines.saves.workers import check_workers, run_on_workers
from pipelines.support.errors import DamageWarning
from pipelines.support.files import workspace
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import EVERYWHERE, CellBox, as_corners
from pipelines.voxels.contents import LightRecord, warn_of_damage, warn_of_unknown
from pipelines.voxels.rules import check_calculation

_LEARNT = "learnt blocks"  # the journal's entry


def relight_world(
    path: Location,
    out: Location | None = None,
    *,
    in_place: bool = False,
    box: Corners | None = None,
    since: Date | None = None,
    blocks: BlockSources = None,
    calculation: str | None = None,
    sky: bool | None = None,
    allow_unknown: bool = False,
    workers: int | None = None,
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
        box: Two corners in the main dimension, to rewrite only the chunks that light from between
            them reaches.
        since: A date or a time, to rewrite only the chunks that were saved from then on, and
            those beside them.
        blocks: Block definitions, as for `World.open`.
        calculation: As for `World.relight`.
        sky: Whether a Minecraft dimension has sky light. By default its type tells.
        allow_unknown: Takes blocks without a definition for solid and dark. Otherwise those of
            Minecraft are learnt from the stored light, and those of Hytale are an error.
        workers: The number of local processes. The default is this one, with all cores. With
            more, a script must make this call under `if __name__ == "__main__":`.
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
    within = None if box is None else as_corners(box)
    start = None if since is None else posix_time(since)

    # Workers may have another working folder.
    world = existing(path).absolute()
    definitions = [source.absolute() for source in definition_paths(blocks)]

    save, passed_over = _open(world, definitions, sky, in_place)
    defaults = save.sources[0].loader(with_light=False).contents
    calculation = str(defaults.calculation if calculation is None else calculation)
    check_calculation(calculation, defaults.rules)
    may_guess = allow_unknown or all(source.holds_definitions for source in save.sources)
    may_guess |= not save.sources[0].holds_light  # it becomes a store first
    light = stages.Light(calculation, backend, may_guess)
    job = _Relight(light, within, start, tile_size, workers, scheduler, restart, progress)

    if out is None:
        # It is opened again under the lock, since another run may have written it meanwhile.
        report = locks.with_save_held(
            save.sources, lambda: job.run(_open(world, definitions, sky, in_place)[0], out=None)
        )
    else:
        target = Path(out).expanduser().absolute()
        locks.check_out(world, target)
        with contextlib.ExitStack() as held:
            if not save.sources[0].holds_light:
                store = held.enter_context(workspace(target)) / "store"
                convert_world(world, store, definitions)
                save = Save(store, open_dimensions(store, []).sources, definitions)
            report = job.run(save, target)

    report.passed_over = passed_over
    warn_of_damage(report.notes, stacklevel=2)
    warn_of_unknown(report.unknown_blocks if may_guess else {}, stacklevel=2)
    for damage in report.damaged:
        warnings.warn(f"{damage}; it is carried over as it was", DamageWarning, stacklevel=2)
    return report


def _open(
    world: Path, definitions: list[Path], sky: bool | None, in_place: bool
) -> tuple[Save, list[str]]:
    """Returns a save with all its dimensions, and what else it has that is not lit."""
    sources, passed_over = open_dimensions(world, definitions)
    if in_place and not sources[0].holds_light:
        raise ValueError(f"{world}: its format holds no light; --out (out=) writes a lit store")
    try:
        if sky is not None and len(sources) > 1:
            raise ValueError(ONE_DIMENSION_ONLY)
        sources = [source.for_lighting(sky) for source in sources]
    except ValueError as error:
        raise type(error)(f"{world}: {error}") from None
    if in_place:  # one folder may be linked under two names
        sources = list({source.folder.resolve(): source for source in sources}.values())
    return Save(world, sources, definitions), passed_over


class _Relight(NamedTuple):
    """A job that publishes each region as soon as it is lit, and so can resume."""

    light: stages.Light
    box: CellBox | None
    since: float | None
    tile_size: int
    workers: int | None
    scheduler: str | None
    restart: bool
    progress: Progress

    def run(self, save: Save, out: Path | None) -> RelightReport:
        calculation, is_whole = self.light.calculation, self.box is None and self.since is None
        box = self.box and [*self.box.low, *self.box.high]
        options = {"calculation": calculation, "box": box, "date": self.since}
        job = Job(save, out, options, can_resume=True)
        former = save.sources[0].recorded_light()
        # Light that is renewed in part is one calculation's only if it was that one's before.
        kept = former if former and former.calculation == calculation and not is_whole else None

        def work() -> RelightReport:
            if out is None:
                job.commit_files("first files", _light_records(save, kept))
            report = self._light_learning(save, job)
            record = LightRecord(calculation, []) if is_whole else kept
            job.complete(last_files=_light_records(save, None if report.damaged else record))
            return report

        return job.run(work, restart=self.restart)

    def _light_learning(self, save: Save, job: Job) -> RelightReport:
        """Relights a save, and learns its undefined blocks if it has any.

        Learning reads the whole save, so it waits until a tile has an undefined block.

        What it learns goes into the journal, since the light that it came from is then replaced.
        """
        entry = job.finished().get(_LEARNT)
        try:
            return self._light_regions(save, job, entry.learnt if entry else None)
        except UnknownBlocksError:
            if not save.sources[0].learns_blocks:
                raise
        # These go by the sky that the game stored, where the job's may have another forced on them.
        sources = open_dimensions(save.path, save.definitions).sources
        scan = Scan(save.path, sources, EVERYWHERE, self.workers, self.scheduler, self.progress)
        learnt = {subject.key: row for subject, row in learn(scan).items()}
        job.commit(RegionOutcome(_LEARNT, {}, RelightReport(learnt=learnt)))
        return self._light_regions(save, job, learnt)

    def _light_regions(
        self, save: Save, job: Job, learnt: dict[str, LearntRow] | None
    ) -> RelightReport:
        tasks = self._tasks(save, job, dataclasses.replace(self.light, learnt=learnt))
        report, finished, remaining = RelightReport(), job.finished(), []
        for task in tasks:
            earlier = finished.get(task.name)
            if earlier and self._still_holds(earlier):
                report._add(earlier)
                report.resumed += task.name in job.resumed
            else:
                remaining.append(task)
        self.progress(report.regions, len(tasks))
        outcomes = run_on_workers(remaining, self.workers, self.scheduler)
        with contextlib.closing(outcomes):
            for outcome in outcomes:
                job.commit(outcome)
                report._add(outcome.report)
                self.progress(report.regions, len(tasks))
        report.damaged.sort()
        report.notes.sort()
        return report

    def _still_holds(self, earlier: RelightReport) -> bool:
        """Returns whether an earlier run's work on a region may be kept.

        A region that took undefined blocks for solid is lit again, unless that is allowed.
        """
        has_learnt = bool(earlier.learnt or earlier.guesses)
        return self.light.allow_unknown or has_learnt or not earlier.unknown_blocks

    def _tasks(self, save: Save, job: Job, light: stages.Light) -> list[RegionTask]:
        sources, steps = save.sources, (stages.read, light, stages.write)
        if self.box and len(sources) > 1:  # a box has its place in one dimension
            main = open_source(save.path, save.definitions).folder.resolve()
            sources = [source for source in sources if source.folder.resolve() == main]
        return [
            RegionTask(source.near(region), region, steps, job.destination, self.tile_size, chunks)
            for source in sources
            for region, chunks in select(source, self.box, self.since).items()
        ]


def _light_records(save: Save, record: LightRecord | None) -> dict[Path, bytes]:
    return {path: data for each in save.sources for path, data in each.record_light(record).items()}
