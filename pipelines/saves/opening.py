"""Opens a saved world, after finishing any write to it that was cut short."""

import contextlib
import functools
import time
from collections.abc import Iterable
from pathlib import Path

from pipelines.formats import opening
from pipelines.formats.opening import BlockSources, Dimensions, Location
from pipelines.formats.source import Source
from pipelines.saves import files
from pipelines.saves.journal import Record, opening_journal
from pipelines.saves.locks import GameIsRunningError, folders_above, with_folders_held

_PAUSE = 0.02  # seconds between looks at another run's renames


def open_source(location: Location, blocks: BlockSources, skip_damaged: bool = False) -> Source:
    """Returns a world's main dimension, or its only one."""
    source = opening.open_source(location, blocks, skip_damaged)
    if _finish_writes([source]):
        return opening.open_source(location, blocks, skip_damaged)
    return source


def open_dimensions(location: Location, blocks: BlockSources) -> Dimensions:
    """Returns every dimension of a Minecraft world, or every world of a Hytale universe."""
    dimensions = opening.open_dimensions(location, blocks)
    if _finish_writes(dimensions.sources):
        return opening.open_dimensions(location, blocks)
    return dimensions


def _finish_writes(sources: Iterable[Source]) -> bool:
    """Returns whether any file was replaced. A journal lies where its job was pointed."""
    above = {
        folder for each in sources if each.holds_light for folder in folders_above(each.folder)
    }
    journals = {(folder / files.IN_PLACE_JOURNAL).resolve() for folder in above}
    replaced = [_finish_write(journal) for journal in sorted(journals)]
    return any(replaced)


def _finish_write(journal: Path) -> bool:
    """Rolls a committed write forward, or waits for the run that is doing so."""
    was_pending = False
    while (record := _read(journal)).is_pending():
        was_pending = True
        try:
            _settle_with_locks(journal, record)
        except GameIsRunningError:
            raise
        except BlockingIOError:
            time.sleep(_PAUSE)
    if record.plan and not record.plan.can_resume:
        with contextlib.suppress(OSError):  # it is only litter, or its job is still running
            _settle_with_locks(journal, record)
    return was_pending


def _read(journal: Path) -> Record:
    try:
        return Record.parse(journal.parent, journal.read_bytes())
    except (FileNotFoundError, PermissionError):
        return Record(journal.parent, None, [])


def _settle_with_locks(journal: Path, record: Record) -> None:
    assert record.plan is not None
    folders = [journal.parent / name for name in record.plan.folders]
    with_folders_held(folders, [], functools.partial(_settle, journal))


def _settle(path: Path) -> None:
    with opening_journal(path) as journal:
        journal.roll_forward()
        plan = journal.record.plan
        if plan is None or not plan.can_resume:
            for folder in {(path.parent / name).parent for name in (plan.files if plan else ())}:
                files.remove_temporaries(folder.iterdir())
            journal.remove()
