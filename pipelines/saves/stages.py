"""The stages that a job sends each tile through, and the task that does so for a region."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pipelines.formats.block_table import parse_opacity
from pipelines.formats.drafts import Selection, Tile
from pipelines.formats.report import LearntRow, RelightReport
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


class UnknownBlocksError(ValueError):
    """A tile has blocks without a definition, so the game would keep wrong light."""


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
    """Lights a tile from its blocks alone.

    Attributes:
        allow_unknown: Whether undefined blocks are taken as they are, for solid and dark.
        learnt: Otherwise their rows by state. With None they are an error.
    """

    calculation: str
    backend: str | None
    allow_unknown: bool
    learnt: Mapping[str, LearntRow] | None = None

    def __call__(self, tile: Tile) -> bool:
        unknown = {} if self.allow_unknown else tile.contents.count_unknown()
        if unknown and self.learnt is None:
            raise UnknownBlocksError(
                f"{tile.path}: {describe_unknown(unknown)}; define them with --blocks (blocks=), "
                "or take them for solid and dark with --allow-unknown (allow_unknown=True)"
            )
        tile.report._add_unknown(tile.contents.count_unknown(tile.box))
        rows = _apply(self.learnt, tile) if unknown and self.learnt is not None else {}
        tile.light(self)
        if rows:
            tile.spare(rows.keys(), guessed=[n for n, row in rows.items() if row["guessed"]])
        return True

    def light(self, contents: Contents, floor: int | None = None) -> WorldLight:
        table = pack_light_table(contents.blocks, contents.rules)
        return relight(
            contents.store, table, self.calculation, self.backend, floor=floor, roof=contents.roof
        )

    def light_in_two_phases(self, contents: Contents) -> WorldLight:
        table = pack_light_table(contents.blocks, contents.rules)
        return relight_for_server(contents.store, table, self.calculation, self.backend)


def _apply(learnt: Mapping[str, LearntRow], tile: Tile) -> dict[int, LearntRow]:
    """Gives a tile's undefined blocks their learnt rows, reports those, and returns them by id."""
    blocks, rows = tile.contents.blocks, {}
    for block_id in tile.contents.unknown:
        block = blocks[block_id]
        unseen = LearntRow(
            opacity=block.opacity.name.title(),
            light=[0, 0, 0],
            cells=0,
            guessed=["opacity", "light"],
        )
        row = rows[block_id] = learnt.get(str(block), unseen)
        red, green, blue = row["light"]
        opacity = parse_opacity(row["opacity"])
        blocks[block_id] = dataclasses.replace(block, opacity=opacity, light=(red, green, blue))
        (tile.report.guesses if row["guessed"] else tile.report.learnt)[str(block)] = row
    return rows


def write(tile: Tile) -> bool:
    tile.write()
    return True


class RegionOutcome(NamedTuple):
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

    def __call__(self) -> RegionOutcome:
        report = RelightReport(regions=1)
        # A tile's many small objects have no cycles, and searching for some is much of its time.
        with collector_paused(), self.source.draft(self.region, self.selection, report) as draft:
            for tile in draft.tiles(self.tile_size):
                all(stage(tile) for stage in self.stages)
                del tile  # so that two tiles are never in memory together
            temporaries = self.destination.write_temporaries(draft.changed_files())
        return RegionOutcome(self.name, temporaries, report)
