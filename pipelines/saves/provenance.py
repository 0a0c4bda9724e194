"""What a world remembers of the save that it was opened from."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path

from pipelines.formats.minecraft.reader import MinecraftSource
from pipelines.formats.opening import BlockSources, Location, definition_paths
from pipelines.formats.source import Source
from pipelines.saves.files import stamp_of
from pipelines.voxels.boxes import Box, Key


@dataclasses.dataclass
class Provenance:
    """The world's lock guards its sets.

    Attributes:
        path: As it was opened.
        regions: The files of its dimension.
        read: Those of them that meet the box.
        box: The cells that were asked for.
        stamps: By a region's name, the sizes and times at which it held nothing but what was read
            from it and what this world wrote into it.
        edited: The sections that may differ from the save.
        guessed: Of those, the ones in which a paste has filled unloaded cells with air.
    """

    path: Path
    regions: list[Path]
    read: list[Path]
    definitions: list[Path]
    box: Box
    stamps: dict[str, set[tuple[int, ...]]] = dataclasses.field(default_factory=dict)
    edited: set[Key] = dataclasses.field(default_factory=set)
    guessed: set[Key] = dataclasses.field(default_factory=set)

    @classmethod
    def of(
        cls, source: Source, path: Location, blocks: BlockSources, box: Box
    ) -> Provenance | None:
        """Returns None for a source that cannot be written back."""
        if not isinstance(source, MinecraftSource):
            return None
        regions = [_absolute(region.path) for region in source.files]
        read = [_absolute(region.path) for region in source.files if region.box.meets(box)]
        definitions = list(map(_absolute, definition_paths(blocks)))
        provenance = cls(_absolute(Path(path).expanduser()), regions, read, definitions, box)
        for region in read:
            provenance.accept(region.name, region)
        return provenance

    def accept(self, name: str, file: Path) -> None:
        """Notes that a region is unspoilt for as long as it is this file, which may be renamed."""
        self.stamps.setdefault(name, set()).add(tuple(stamp_of(file)[:2]))

    def check_unchanged(self) -> None:
        """Refuses a save in which a region has changed that the world was read from."""
        for path in self.read:
            is_known = path.exists() and tuple(stamp_of(path)[:2]) in self.stamps.get(path.name, ())
            if not is_known:
                raise ValueError(
                    f"{path}: it has changed since the world was opened; close the game, open the "
                    "save again and repeat the edits, which `export` can keep meanwhile"
                )


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))
