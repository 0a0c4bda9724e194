"""The record by which a job publishes files, and from which it resumes.

It is a hidden file of JSON lines in the folder that is written: the plan, then an entry for each
set of files that belong together. Those files are whole temporaries by the time that their entry is
written, and writing it is the commit. From then on anyone can finish the renames, so a crash at any
moment leaves either none of an entry's files or, once it is rolled forward, all of them.
"""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

from pipelines.formats.trees import Tree
from pipelines.saves.files import IN_PLACE_JOURNAL, Stamp, digest_of, has_bytes_of, stamp_of
from pipelines.support.errors import some_of
from pipelines.support.files import move_into_place, naming, sync_folder
from pipelines.support.locks import busy, take_own_lock

KEPT_SUFFIX = ".voxjax-kept"


class Plan(NamedTuple):
    """All that a job's result depends on.

    Attributes:
        options: What was asked for, by the words that a message uses.
        files: The stamps of the source's files.
        folders: Where its regions lie.
        can_resume: If not, the job is one entry, and has no use for its journal after that.
    """

    options: Tree
    files: dict[str, Stamp]
    folders: Sequence[str] = ()
    can_resume: bool = True


class Replacement(NamedTuple):
    """A temporary that is to take a file's place.

    Attributes:
        temporary: Its name, in the folder of the file.
        stamp: The temporary's, which the file gets.
        former_stamp: The file's at the commit, or None if there was none.
        former_digest: Of the file's bytes, which outlast a copy of the world as its stamp does not.
    """

    temporary: str
    stamp: Stamp
    former_stamp: Stamp | None
    former_digest: str | None

    def finds_unchanged(self, path: Path) -> bool:
        if not path.exists():
            return self.former_stamp is None
        return stamp_of(path) == self.former_stamp or digest_of(path) == self.former_digest


class Entry(NamedTuple):
    name: str
    written: dict[str, Replacement]
    report: Tree


class Record(NamedTuple):
    """What a journal says."""

    folder: Path
    plan: Plan | None
    entries: list[Entry]

    @classmethod
    def parse(cls, folder: Path, data: bytes) -> "Record":
        """Reads the whole lines. Without a plan, the folder is like any other that is not ours."""
        lines = data.rpartition(b"\n")[0].splitlines()
        record = cls(folder, None, [])
        with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError):
            plan = Plan(**json.loads(lines[0]))
            _check_names([*plan.files, *plan.folders])
            record = cls(folder, plan, [])
            record = cls(folder, plan, list(map(_parse_entry, lines[1:])))
        return record

    def pending(self, entry: Entry) -> dict[Path, Path]:
        """Returns the temporaries of an entry that still wait, by the files that they replace."""
        places = {(self.folder / name).resolve(): each for name, each in entry.written.items()}
        waiting = {path: path.with_name(each.temporary) for path, each in places.items()}
        return {path: temporary for path, temporary in waiting.items() if temporary.exists()}

    def is_pending(self) -> bool:
        return any(map(self.pending, self.entries))

    def finished(self) -> dict[str, Entry]:
        """Returns the entries whose files are still as they were written."""
        return {entry.name: entry for entry in self.entries if self._is_in_place(entry)}

    def _is_in_place(self, entry: Entry) -> bool:
        written = entry.written.items()
        return all(has_bytes_of(self.folder / name, each.stamp) for name, each in written)


class Journal:
    """A journal that this process has locked."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path, self._folder, self._file = path, path.parent, file
        self.reload()

    def reload(self) -> None:
        """Goes by the file again, and drops a last line that was cut short."""
        self._file.seek(0)
        data = self._file.read()
        self._file.truncate(data.rfind(b"\n") + 1)
        self.record = Record.parse(self._folder, data)

    def begin(self, plan: Plan) -> None:
        self._file.truncate(0)
        self.record = Record(self._folder, plan, [])
        self._append(plan._asdict())  # it reaches the disk with the first entry, which is in time

    def commit(self, name: str, temporaries: Mapping[str, Path], report: Tree) -> None:
        """Enters some temporaries, and puts them in the places of their files."""
        written = {file: self._replacement(file, each) for file, each in temporaries.items()}
        if self._path.name == IN_PLACE_JOURNAL:  # a copy can be made again after a power cut
            for folder in {self._folder, *(each.parent for each in temporaries.values())}:
                sync_folder(folder)
        entry = Entry(name, written, report)
        self._append(entry._asdict())
        with naming(self._path):
            os.fsync(self._file.fileno())
        self.record.entries.append(entry)
        if changed := self._publish(entry):
            raise changed_meanwhile(changed)

    def roll_forward(self) -> None:
        """Finishes the renames of every entry."""
        for entry in self.record.entries:
            self._publish(entry)

    def difference(self, now: Plan) -> str | None:
        """Returns what has changed since the job began, other than by its own doing."""
        plan = self.record.plan
        assert plan is not None
        for name in now.options | plan.options:
            if plan.options.get(name) != now.options.get(name):
                return f"the {name} changed"
        ours = self._published_stamps()
        for name in sorted({*plan.files, *now.files}):
            before, stamp = plan.files.get(name), now.files.get(name)
            if stamp != before and not (stamp and (name, *stamp[:2]) in ours):
                verb = "added" if before is None else "changed" if stamp else "removed"
                return f"the source's {name} was {verb}"
        return None

    def is_as_planned(self, name: str) -> bool:
        """Returns whether a file of the source is as the job found it, or as the job wrote it."""
        assert self.record.plan is not None
        path = self._folder / name
        stamp = stamp_of(path) if path.exists() else None
        return stamp == self.record.plan.files.get(name) or (
            stamp is not None and (name, *stamp[:2]) in self._published_stamps()
        )

    def remove(self) -> None:
        if os.name != "posix":  # elsewhere an open file cannot be removed
            self._file.close()
        self._path.unlink(missing_ok=True)

    def _published_stamps(self) -> set[tuple[object, ...]]:
        entries = self.record.entries if self._path.name == IN_PLACE_JOURNAL else ()
        return {(name, *each.stamp[:2]) for e in entries for name, each in e.written.items()}

    def _replacement(self, name: str, temporary: Path) -> Replacement:
        path = self._folder / name
        former = (stamp_of(path), digest_of(path)) if path.exists() else (None, None)
        return Replacement(temporary.name, stamp_of(temporary), *former)

    def _publish(self, entry: Entry) -> Path | None:
        """Renames what waits of an entry, or gives it up and returns the file that has changed."""
        waiting = self.record.pending(entry)
        replacements = {(self._folder / name).resolve(): new for name, new in entry.written.items()}
        # All are checked before the first rename, and each once more just before its own.
        checks = [(path, False) for path in waiting] + [(path, True) for path in waiting]
        for path, is_due in checks:
            if not replacements[path].finds_unchanged(path):
                self._give_up(entry, waiting, path)
                return path
            if is_due:
                move_into_place(waiting.pop(path), path)
        return None

    def _give_up(self, entry: Entry, waiting: Mapping[Path, Path], changed: Path) -> None:
        """Drops an entry's temporaries, unless they are the other half of what is published."""
        if len(waiting) == len(entry.written):
            self._rewrite([other for other in self.record.entries if other is not entry])
            for temporary in waiting.values():
                temporary.unlink()
            return
        kept = {path: path.with_name(path.name + KEPT_SUFFIX) for path in waiting}
        for path in sorted(waiting, key=lambda path: path == changed):  # the evidence goes last
            move_into_place(waiting[path], kept[path])
        names = some_of([*map(str, kept.values())])
        raise ValueError(
            f"{changed}: something else changed it while a write was half done, so it is not "
            f"replaced; what was still to be written is kept as {names}"
        )

    def _rewrite(self, entries: list[Entry]) -> None:
        assert self.record.plan is not None
        self.begin(self.record.plan)
        for entry in entries:
            self._append(entry._asdict())
        self.record.entries.extend(entries)

    def _append(self, record: Tree) -> None:
        line = memoryview(json.dumps(record).encode() + b"\n")
        with naming(self._path):
            while line:
                line = line[self._file.write(line) :]


def changed_meanwhile(path: Path) -> ValueError:
    return ValueError(
        f"{path}: it was changed while the job ran, so it is not replaced; close what writes to "
        "it, and start over"
    )


@contextlib.contextmanager
def opening_journal(path: Path) -> Iterator[Journal]:
    with path.open("a+b", buffering=0) as file:
        # The job before us may have removed the file between our opening and locking it.
        if not take_own_lock(file) or os.fstat(file.fileno()).st_nlink == 0:
            raise busy(path.parent)
        yield Journal(path, file)


def _parse_entry(line: bytes) -> Entry:
    entry = Entry(**json.loads(line))
    written = {name: Replacement(*fields) for name, fields in entry.written.items()}
    _check_names(list(written))
    if any(Path(each.temporary).name != each.temporary for each in written.values()):
        raise ValueError("a temporary must lie beside its file")
    return entry._replace(written=written)


def _check_names(names: list[str]) -> None:
    """Refuses names that lead out of the folder, since a world may come from a stranger."""
    if any(
        Path(name).anchor or ".." in PurePosixPath(name.replace("\\", "/")).parts for name in names
    ):
        raise ValueError("a name leads out of the folder")
