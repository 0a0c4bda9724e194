"""The one job that writes a saved world: in place, or as a copy."""

import contextlib
import dataclasses
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from pipelines.formats.opening import UNFINISHED
from pipelines.formats.report import RelightReport
from pipelines.formats.source import Source
from pipelines.formats.trees import Tree
from pipelines.saves import files
from pipelines.saves.files import IN_PLACE_JOURNAL, Destination
from pipelines.saves.journal import Plan, changed_meanwhile, opening_journal
from pipelines.saves.stages import RegionOutcome
from pipelines.support.files import walk
from pipelines.support.interrupts import run_or_clean_up
from pipelines.support.version import __version__

Result = TypeVar("Result")


class Save(NamedTuple):
    """What a job works on.

    Attributes:
        path: A folder, or a lone region. A copy gets all of it.
        sources: Its dimensions.
        definitions: The user's files that define its blocks.
    """

    path: Path
    sources: Sequence[Source]
    definitions: Sequence[Path]

    @property
    def root(self) -> Path:
        """The folder that files are named from."""
        return self.path if self.path.is_dir() else self.path.parent


class Job:
    """Publishes what tasks have written, and for a copy adds all the other files.

    In place, the caller holds the save's locks.

    Args:
        save: What is read.
        out: The folder of the copy, or None to write in place.
        options: All else that the result depends on, by the words that a message uses.
        can_resume: Whether a later run goes on after the outcomes that this one has committed.
            If not, it must commit only once, so that it happens whole or not at all.

    Attributes:
        resumed: The names of the outcomes that an earlier run published.
    """

    def __init__(self, save: Save, out: Path | None, options: Tree, *, can_resume: bool) -> None:
        self._save, self._options, self._can_resume = save, options, can_resume
        self._in_place, self._out = out is None, out or save.root
        self.destination = Destination(save.root, self._out)

    def run(self, work: Callable[[], Result], *, restart: bool) -> Result:
        """Runs `work`, which commits outcomes and then calls `complete`."""
        self._plan, is_new = self._plan_now(), not self._out.exists()
        self._out.mkdir(self._save.root.stat().st_mode | stat.S_IRWXU, exist_ok=True)
        name = IN_PLACE_JOURNAL if self._in_place else UNFINISHED

        def attempt() -> Result:
            self._begin(restart)
            self.resumed = set(self._journal.record.finished())
            result = work()
            self._remove_temporaries()
            self._journal.remove()
            return result

        def settle() -> None:
            with contextlib.suppress(OSError):  # the next open tries again
                self._settle(is_new)

        with opening_journal(self._out / name) as self._journal:
            self._check_former_job(restart)
            return run_or_clean_up(attempt, settle)

    def finished(self) -> dict[str, RelightReport]:
        """Returns the reports of the outcomes that are published, by their names."""
        entries = self._journal.record.finished()
        return {name: RelightReport(**entry.report) for name, entry in entries.items()}

    def commit(self, outcome: RegionOutcome) -> None:
        """Publishes all of an outcome's files, or none if the source has changed under one."""
        for name in outcome.temporaries if self._in_place else ():
            if not self._journal.is_as_planned(name):
                raise changed_meanwhile(self._out / name)
        if not self._can_resume:
            self._check_unchanged()
        self._journal.commit(outcome.name, outcome.temporaries, dataclasses.asdict(outcome.report))

    def commit_files(self, name: str, contents: Mapping[Path, bytes]) -> None:
        if contents:
            temporaries = self.destination.write_temporaries(contents.items())
            self.commit(RegionOutcome(name, temporaries, RelightReport()))

    def complete(self, last_files: Mapping[Path, bytes]) -> None:
        """Copies all that was not written. What makes a folder a world comes last."""
        written = {n for entry in self._journal.record.finished().values() for n in entry.written}
        written.update(map(self.destination.name_of, last_files))
        others = (
            [] if self._in_place else [name for name in self._plan.files if name not in written]
        )
        marks = {mark for source in self._save.sources for mark in source.marks_of_a_world}
        if not self._in_place:
            for folder in filter(Path.is_dir, self._source_paths()):
                (self._out / self.destination.name_of(folder)).mkdir(exist_ok=True)
        self._copy(name for name in others if Path(name).name not in marks)
        if self._can_resume or not self._in_place:
            self._check_unchanged()
        deepest_first = sorted(others, key=lambda name: -name.count("/"))
        self._copy(name for name in deepest_first if Path(name).name in marks)
        self.commit_files("last files", last_files)

    def _plan_now(self) -> Plan:
        save = self._save
        definitions = [
            [str(path.resolve()), *files.stamp_of(path)]
            for source in save.definitions
            for path in (sorted(source.rglob("*.json")) if source.is_dir() else [source])
        ]
        beside = [[p.name, *files.stamp_of(p)] for each in save.sources for p in each.neighbours()]
        options = {
            "version of voxjax": __version__,
            **self._options,
            "block definitions": definitions,
            "sky": [source.describe_sky() for source in save.sources],
            "regions beside it": beside,
        }
        content = filter(files.is_content, self._source_paths())
        stamps = {self.destination.name_of(path): files.stamp_of(path) for path in content}
        folders = [self.destination.name_of(source.folder) for source in save.sources]
        return Plan(options, stamps, folders, self._can_resume)

    def _source_paths(self) -> list[Path]:
        path = self._save.path
        if path.is_file():
            return self._save.sources[0].files_with(path)
        return self._written_paths() if self._in_place else list(walk(path))

    def _written_paths(self) -> list[Path]:
        """Returns the entries of the folders that the job writes to."""
        if not self._in_place:
            return list(walk(self._out))
        paths = (path for source in self._save.sources for path in source.writable_paths())
        return [path for path in paths if path.is_relative_to(self._out)]

    def _check_former_job(self, restart: bool) -> None:
        """Refuses a folder that holds anything but an earlier run of this job."""
        former = self._journal.record.plan
        if not (self._in_place or former) and any(map(files.is_content, walk(self._out))):
            self._journal.remove()
            raise FileExistsError(
                f"{self._out}: it holds files already, and no unfinished job; choose a new or "
                "empty folder"
            )
        if former and former.can_resume and not self._can_resume:
            raise ValueError(
                f"{self._out}: it holds another unfinished job; repeat the call that began that"
            )
        if former and not restart and (difference := self._journal.difference(self._plan)):
            raise ValueError(
                f"{self._out}: an unfinished job cannot be resumed, since {difference}; "
                "--restart (restart=True) starts over"
            )

    def _begin(self, restart: bool) -> None:
        self._journal.roll_forward()
        self._remove_temporaries()
        _, former, entries = self._journal.record
        if former and restart and not self._in_place:
            for name in {*former.files, *(name for entry in entries for name in entry.written)}:
                (self._out / name).unlink(missing_ok=True)
        if former is None or restart:
            self._journal.begin(self._plan)

    def _check_unchanged(self) -> None:
        if difference := self._journal.difference(self._plan_now()):
            again = "start over with --restart (restart=True)" if self._can_resume else "repeat it"
            raise ValueError(
                f"{self._save.path}: {difference} while the job ran; close what writes to it, "
                f"and {again}"
            )

    def _copy(self, names: Iterable[str]) -> None:
        for name in names:
            if not files.has_bytes_of(self._out / name, self._plan.files[name]):
                files.copy_file(self._save.root / name, self._out / name)

    def _remove_temporaries(self) -> None:
        if self._out.exists():
            files.remove_temporaries(self._written_paths())

    def _settle(self, is_new: bool) -> None:
        """Finishes what is committed after a failure, and clears away what is not.

        A job that has published nothing leaves nothing to stand in the next one's way.
        """
        self._journal.reload()
        self._journal.roll_forward()
        self._remove_temporaries()
        if self._in_place:
            if not (self._can_resume and self._journal.record.entries):
                self._journal.remove()
        elif self._out.exists() and not any(map(files.is_content, walk(self._out))):
            self._journal.remove()
            for folder in reversed([self._out, *walk(self._out)] if is_new else []):
                folder.rmdir()
