"""The stages that a job sends each tile through, and the task that does so for a region."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pipelines.formats.drafts import Selection, Tile
from pipelines.formats.report import RelightReport
from pipelines.formats.source import Source
from pipelines.lighting.relight import relight, relight_for_server
from pipelines.saves.files import Destination
from pipelines.support.work import collector_paused
from pipelines.voxels.boxes import Column
from pipelines.voxels.contents import Contents, describe_unknown
from pipelines.voxels.light_table import pack_light_table
from pipelines.voxels.world_light import WorldLight

Stage = Callable[[Tile], bool]
"""Works on a tile, and returns whether it goes on to the next stage. It can be pickled."""


@dataclasses.dataclass(frozen=True)
class Edit:
    """Has a tile read some chunks from new bytes, in its halo too."""

    chunks: Mapping[Column, bytes]

    def __call__(self, tile: Tile) -> bool:
        tile.replaced = self.chunks
        return True


def read(tile: Tile) -> bool:
    return tile.read()


@dataclasses.dataclass(frozen=True)
class Light:
    """Lights a tile from its blocks alone."""

    calculation: str
    backend: str | None
    allow_unknown: bool

    def __call__(self, tile: Tile) -> bool:
        if not self.allow_unknown and (unknown := tile.contents.count_unknown()):
            raise ValueError(
                f"{tile.path}: {describe_unknown(unknown)}; define them with --blocks (blocks=), "
                "or take them for solid and dark with --allow-unknown (allow_unknown=True)"
            )
        tile.report._add_unknown(tile.contents.count_unknown(tile.box))
        tile.light(self)
        return True

    def light(self, contents: Contents, floor: int | None = None) -> WorldLight:
        table = pack_light_table(contents.blocks, contents.rules)
        return relight(contents.store, table, self.calculation, self.backend, floor=floor)

    def light_in_two_phases(self, contents: Contents) -> WorldLight:
        table = pack_light_table(contents.blocks, contents.rules)
        return relight_for_server(contents.store, table, self.calculation, self.backend)


def write(tile: Tile) -> bool:
    tile.write()
    return True


class Outcome(NamedTuple):
    """What a task leaves for the job to publish."""

    name: str
    temporaries: dict[str, Path]  # by the names of their files, in the order of publishing
    report: RelightReport


@dataclasses.dataclass(frozen=True)
class RegionTask:
    """Sends a region's tiles through some stages, and leaves its new files as temporaries."""

    source: Source
    region: Column
    stages: Sequence[Stage]
    destination: Destination
    tile_size: int
    selection: Selection = None

    @property
    def name(self) -> str:
        return f"{self.destination.name_of(self.source.folder)} {self.region}"

    def __call__(self) -> Outcome:
        report = RelightReport(regions=1)
        # A tile's many small objects have no cycles, and searching for some is much of its time.
        with collector_paused(), self.source.draft(self.region, self.selection, report) as draft:
            for tile in draft.tiles(self.tile_size):
                all(stage(tile) for stage in self.stages)
                del tile  # so that two tiles are never in memory together
            temporaries = self.destination.write_temporaries(draft.changed_files())
        return Outcome(self.name, temporaries, report)
