"""The record from which an interrupted job resumes.

It is a hidden file of JSON lines in the folder that is written: the plan, then an entry for each
finished region. An entry is written before its files are published, and counts only while those
files are there, so a crash at any moment leaves a record that is true.
"""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from pipelines.formats.opening import UNFINISHED
from pipelines.saves.files import IN_PLACE_JOURNAL, Stamp, has_bytes_of, stamp_of
from pipelines.saves.tasks import Outcome
from pipelines.support.files import move_into_place, naming
from pipelines.support.locks import busy, take_own_lock


class Plan(NamedTuple):
    """All that the result depends on."""

    options: dict[str, Any]
    files: dict[str, Stamp]  # of the source


class Entry(NamedTuple):
    region: str
    written: dict[str, Stamp]
    report: dict[str, Any]


class Journal:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path, self._folder, self._file = path, path.parent, file
        self.plan: Plan | None = None
        self.entries: list[Entry] = []
        file.seek(0)
        whole_lines = file.read().rpartition(b"\n")[0].splitlines(keepends=False)
        file.truncate(sum(len(line) + 1 for line in whole_lines))
        # Without a plan that we can read, the folder is like any other that is not ours.
        with contextlib.suppress(ValueError, TypeError, IndexError):
            self.plan = Plan(**json.loads(whole_lines[0]))
            self.entries = [Entry(**json.loads(line)) for line in whole_lines[1:]]

    def begin(self, plan: Plan) -> None:
        self._file.truncate(0)
        self.plan, self.entries = plan, []
        self._append(plan._asdict())  # it reaches the disk with the first entry, which is in time

    def commit(self, outcome: Outcome) -> None:
        written = {name: stamp_of(temporary) for name, temporary in outcome.temporaries.items()}
        entry = Entry(outcome.name, written, dataclasses.asdict(outcome.report))
        self._append(entry._asdict())
        with naming(self._path):
            os.fsync(self._file.fileno())
        self.entries.append(entry)
        for name, temporary in outcome.temporaries.items():
            move_into_place(temporary, (self._folder / name).resolve())

    def finished(self) -> dict[str, Entry]:
        """Returns the regions whose files are still as they were written."""
        return {
            entry.region: entry
            for entry in self.entries
            if all(has_bytes_of(self._folder / name, entry.written[name]) for name in entry.written)
        }

    def difference(self, now: Plan) -> str | None:
        """Returns what has changed since the job began, other than by its own doing."""
        assert self.plan is not None
        for name in now.options | self.plan.options:
            if self.plan.options.get(name) != now.options.get(name):
                return f"the {name} changed"
        ours = {
            (name, *stamp[:2])
            for entry in (self.entries if self._path.name == IN_PLACE_JOURNAL else ())
            for name, stamp in entry.written.items()
        }
        for name in sorted({*self.plan.files, *now.files}):
            before, stamp = self.plan.files.get(name), now.files.get(name)
            if stamp != before and not (stamp and (name, *stamp[:2]) in ours):
                verb = "added" if before is None else "changed" if stamp else "removed"
                return f"the source's {name} was {verb}"
        return None

    def remove(self) -> None:
        if os.name != "posix":  # elsewhere an open file cannot be removed
            self._file.close()
        self._path.unlink()

    def _append(self, record: dict[str, Any]) -> None:
        line = memoryview(json.dumps(record).encode() + b"\n")
        with naming(self._path):
            while line:
                line = line[self._file.write(line) :]


@contextlib.contextmanager
def opening_journal(folder: Path, in_place: bool) -> Iterator[Journal]:
    path = folder / (IN_PLACE_JOURNAL if in_place else UNFINISHED)
    with path.open("a+b", buffering=0) as file:
        if not take_own_lock(file):
            raise busy(folder)
        yield Journal(path, file)
