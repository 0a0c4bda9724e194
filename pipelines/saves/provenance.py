"""What a world remembers of the save that it was opened from."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path

from pipelines.formats.opening import BlockSources, Location, definition_paths
from pipelines.formats.source import Source
from pipelines.saves.files import stamp_of
from pipelines.saves.job import Save
from pipelines.saves.opening import open_source
from pipelines.voxels.boxes import CellBox, Key


@dataclasses.dataclass
class Provenance:
    """Ties a world to its save. The world's lock guards `edited`.

    Attributes:
        path: As it was opened.
        folder: That of the regions which were read.
        definitions: The user's files that define its blocks.
        stamps: For each region that was read, the sizes and times at which it held nothing but what
            was read from it and what this world wrote into it.
        edited: The sections that may differ from the save.
    """

    path: Path
    folder: Path
    definitions: list[Path]
    stamps: dict[Path, set[tuple[int, ...]]]
    edited: set[Key] = dataclasses.field(default_factory=set)

    @classmethod
    def of(
        cls, source: Source, path: Location, blocks: BlockSources, box: CellBox
    ) -> Provenance | None:
        """Stamps the files that are about to be read. Returns None if they take no edits."""
        if not source.takes_edits:
            return None
        stamps = {_absolute(file): {_size_and_time(file)} for file in source.files_in(box)}
        definitions = list(map(_absolute, definition_paths(blocks)))
        opened = _absolute(Path(path).expanduser())
        return cls(opened, _absolute(source.folder), definitions, stamps)

    def reopen(self) -> Save:
        """Returns the whole save if there is one, with the dimension that was opened."""
        source = open_source(self.path, self.definitions)
        if source.folder != self.folder:
            raise _changed(self.path)
        path, source = source.for_editing(self.path)
        return Save(path, [source], self.definitions)

    def expect(self, temporaries: Mapping[Path, Path]) -> None:
        """Notes the temporaries that are about to take the places of some files."""
        for path in self.stamps.keys() & temporaries.keys():
            self.stamps[path].add(_size_and_time(temporaries[path]))

    def check_unchanged(self) -> None:
        """Refuses a save in which a region has changed that the world was read from."""
        for path, stamps in self.stamps.items():
            if not path.exists() or _size_and_time(path) not in stamps:
                raise _changed(path)


def _changed(path: Path) -> ValueError:
    return ValueError(
        f"{path}: it has changed since the world was opened; close the game, open the save again "
        "and repeat the edits, which `export` can keep meanwhile"
    )


def _size_and_time(path: Path) -> tuple[int, ...]:
    return tuple(stamp_of(path)[:2])


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))
