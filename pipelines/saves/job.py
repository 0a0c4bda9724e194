"""Hands out a job's regions, publishes what comes back, and copies the rest."""

import contextlib
import re
import stat
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

from pipelines.formats.hytale.reader import HytaleSource
from pipelines.formats.minecraft.reader import MinecraftSource
from pipelines.formats.source import Source
from pipelines.formats.zarr.header import encode_header, read_header
from pipelines.formats.zarr.layout import METADATA
from pipelines.formats.zarr.reader import ZarrSource
from pipelines.saves import files
from pipelines.saves.hytale_task import HytaleTask
from pipelines.saves.journal import Journal, Plan, opening_journal
from pipelines.saves.minecraft_task import MinecraftTask
from pipelines.saves.store_task import StoreTask
from pipelines.saves.tasks import Outcome, RegionTask, RelightReport, Settings
from pipelines.support.version import __version__
from pipelines.support.work import Progress
from pipelines.voxels.contents import LightRecord

RunTasks = Callable[[Sequence[RegionTask]], Generator[Outcome, None, None]]
"""Yields what comes of some tasks, in any order. Closing it ends whatever runs them."""

_TASKS: dict[type, Any] = {
    HytaleSource: HytaleTask,
    MinecraftSource: MinecraftTask,
    ZarrSource: StoreTask,
}

# What makes a folder a world. These are copied last, so that nothing opens half of one.
_MARKS_OF_A_WORLD = ("level.dat", "level.dat_old", "config.json")


class Job:
    def __init__(
        self, world: Path, sources: Sequence[Source], definitions: list[Path], settings: Settings
    ) -> None:
        self._world, self._sources, self._definitions = world, sources, definitions
        self._settings, self._out = settings, settings.out
        self._in_place = settings.out == settings.world
        self._store = sources[0] if isinstance(sources[0], ZarrSource) else None

    def run(self, restart: bool, run_tasks: RunTasks, progress: Progress) -> RelightReport:
        plan, is_new = self._plan(), not self._out.exists()
        self._out.mkdir(self._settings.world.stat().st_mode | stat.S_IRWXU, exist_ok=True)
        with opening_journal(self._out, self._in_place) as journal:
            self._take_up(journal, plan, restart)
            try:
                if self._in_place:
                    self._mark_store(journal, None)
                report = self._relight(journal, run_tasks, progress)
                self._complete(journal, plan)
                fresh = LightRecord(self._settings.calculation, [])
                self._mark_store(journal, None if report.damaged else fresh)
            except BaseException:
                self._tidy_after_failure(journal, is_new)
                raise
            self._remove_temporaries()
            journal.remove()
        return report

    def _plan(self) -> Plan:
        definitions = [
            [str(path.resolve()), *files.stamp_of(path)]
            for source in self._definitions
            for path in (sorted(source.rglob("*.json")) if source.is_dir() else [source])
        ]
        options = {
            "version of voxjax": __version__,
            "calculation": self._settings.calculation,
            "block definitions": definitions,
            "sky": [
                f"{source.forced_sky} {source.dimension}"
                for source in self._sources
                if isinstance(source, MinecraftSource)
            ],
        }
        content = filter(files.is_content, self._source_paths())
        return Plan(options, {self._name(p): files.stamp_of(p) for p in content})

    def _source_paths(self) -> list[Path]:
        if self._world.is_file():
            return [self._world, *_external_chunks(self._world.parent, self._sources[0])]
        return self._written_folders() if self._in_place else list(files.walk(self._world))

    def _written_folders(self) -> list[Path]:
        """Returns the entries of the folders that the job writes to."""
        if self._in_place and not self._store:
            return [path for source in self._sources for path in source.folder.iterdir()]
        return list(files.walk(self._out))

    def _name(self, path: Path) -> str:
        return path.relative_to(self._settings.world).as_posix()

    def _take_up(self, journal: Journal, plan: Plan, restart: bool) -> None:
        """Begins the job, or makes sure that the one that was interrupted is the same."""
        former = journal.plan
        if not (self._in_place or former) and any(map(files.is_content, files.walk(self._out))):
            journal.remove()
            raise FileExistsError(
                f"{self._out}: it holds files already, and no unfinished job; choose a new or "
                "empty folder"
            )
        if former and not restart and (difference := journal.difference(plan)):
            raise ValueError(
                f"{self._out}: an unfinished job cannot be resumed, since {difference}; "
                "--restart (restart=True) starts over"
            )
        self._remove_temporaries()
        if former and restart and not self._in_place:
            written = (name for entry in journal.entries for name in entry.written)
            for name in {*former.files, *written}:
                (self._out / name).unlink(missing_ok=True)
        if former is None or restart:
            journal.begin(plan)

    def _relight(self, journal: Journal, run_tasks: RunTasks, progress: Progress) -> RelightReport:
        tasks: list[RegionTask[Any]] = [
            _TASKS[type(source)](source.near(region), region, self._settings)
            for source in self._sources
            for region in source.regions()
        ]
        # A region that was lit with guesses is refused now, if they are no longer allowed.
        may_guess = self._settings.allow_unknown or self._store
        finished = {
            n: e
            for n, e in journal.finished().items()
            if may_guess or not e.report["unknown_blocks"]
        }
        remaining = [task for task in tasks if task.name not in finished]
        report = RelightReport(resumed=len(tasks) - len(remaining))
        for entry in finished.values():
            report._add(RelightReport(**entry.report))
        progress(report.regions, len(tasks))
        with contextlib.closing(run_tasks(remaining)) as outcomes:
            for outcome in outcomes:
                journal.commit(outcome)
                report._add(outcome.report)
                progress(report.regions, len(tasks))
        report.damaged.sort()
        report.notes.sort()
        return report

    def _complete(self, journal: Journal, plan: Plan) -> None:
        """Copies all that was not relit, if the source has stayed as it was."""
        written = {name for entry in journal.finished().values() for name in entry.written}
        written.update([METADATA] if self._store else [])
        others = [] if self._in_place else [name for name in plan.files if name not in written]
        marks = [name for name in others if Path(name).name in _MARKS_OF_A_WORLD]
        if not self._in_place:
            for folder in filter(Path.is_dir, self._source_paths()):
                (self._out / self._name(folder)).mkdir(exist_ok=True)
        self._copy([name for name in others if Path(name).name not in _MARKS_OF_A_WORLD], plan)
        if difference := journal.difference(self._plan()):
            raise ValueError(
                f"{self._world}: {difference} while it was being relit; close what writes to it, "
                "and start over with --restart (restart=True)"
            )
        self._copy(sorted(marks, key=lambda name: -name.count("/")), plan)

    def _mark_store(self, journal: Journal, record: LightRecord | None) -> None:
        """A store says which calculation its light is from, if all of it is."""
        if self._store:
            path, header = self._store.folder / METADATA, read_header(self._store.folder)
            if header.light != record or not self._in_place:
                data = encode_header(header._replace(light=record))
                temporary = files.write_temporary(self._out / METADATA, data, like=path)
                journal.commit(Outcome(METADATA, {METADATA: temporary}, RelightReport()))

    def _copy(self, names: list[str], plan: Plan) -> None:
        for name in names:
            if not files.has_bytes_of(self._out / name, plan.files[name]):
                files.copy_file(self._settings.world / name, self._out / name)

    def _remove_temporaries(self) -> None:
        files.remove_temporaries(self._written_folders())

    def _tidy_after_failure(self, journal: Journal, is_new: bool) -> None:
        """A job that has written nothing leaves nothing to stand in the next one's way."""
        with contextlib.suppress(OSError):
            self._remove_temporaries()
            if self._in_place and not journal.entries:
                journal.remove()
            elif not self._in_place and not any(map(files.is_content, files.walk(self._out))):
                journal.remove()
                for folder in reversed([self._out, *files.walk(self._out)] if is_new else []):
                    folder.rmdir()


def _external_chunks(folder: Path, source: Source) -> list[Path]:
    """Returns the files of a lone Minecraft region's oversized chunks."""
    named = (
        (path, re.fullmatch(r"c\.(-?\d+)\.(-?\d+)\.mcc", path.name)) for path in folder.iterdir()
    )
    regions = source.regions()
    return [path for path, at in named if at and (int(at[1]) >> 5, int(at[2]) >> 5) in regions]
