"""`describe_world`: counts what a saved world holds."""

from __future__ import annotations

import collections
import dataclasses
from typing import NamedTuple

from pipelines.formats.opening import BlockSources, Location
from pipelines.saves.scans import Corners, Look, Scan, ScannedTile
from pipelines.support.work import Progress, silent
from pipelines.voxels.block import Block
from pipelines.voxels.boxes import CellBox
from pipelines.voxels.contents import MergedTable
from pipelines.voxels.stored_light import Validity


@dataclasses.dataclass
class WorldSummary:
    """What `describe_world` found.

    Attributes:
        format: As `World.format`.
        bounds: The smallest box around all cells.
        chunks: The number of finished chunks, or 0 for a build.
        loaded_cells: All cells, with the air.
        block_cells: Those with a block.
        fluid_cells: Those with a fluid.
        states: The length of the table that `World.open` would have.
        blocks: The number of cells of each name, commonest first.
        unknown_blocks: The same for the names that have no definition.
        stored_light_sections: How many of the game's sections are `valid`, `never_lit` and
            `outdated`.
    """

    format: str
    bounds: CellBox
    chunks: int = 0
    loaded_cells: int = 0
    block_cells: int = 0
    fluid_cells: int = 0
    states: int = 0
    blocks: dict[str, int] = dataclasses.field(default_factory=dict)
    unknown_blocks: dict[str, int] = dataclasses.field(default_factory=dict)
    stored_light_sections: dict[str, int] = dataclasses.field(default_factory=dict)


class _Census(NamedTuple):
    format: str
    bounds: CellBox
    chunks: int
    blocks: list[Block]
    counts: list[int]
    validities: collections.Counter[Validity]


def describe_world(
    path: Location,
    *,
    blocks: BlockSources = None,
    box: Corners | None = None,
    skip_damaged: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> WorldSummary:
    """Counts the chunks, blocks and lit sections of a saved world of any size.

    Args:
        path: Anything that `World.open` takes.
        blocks: Block definitions, as for `World.open`.
        box: Two corners, to read only the cells between them.
        skip_damaged: As for `World.open`.
        workers: As for `relight_world`.
        scheduler: As for `relight_world`.
        progress: Is called with the number of tiles done and their total.

    Returns:
        The counts.
    """
    scan = Scan.of(path, blocks, box, skip_damaged, workers, scheduler, progress)
    table, by_name = MergedTable(), collections.Counter[str]()
    validities = collections.Counter[Validity]()
    summary = None
    with scan.findings(Look(_take_census, with_light=True)) as tiles:
        for tile in tiles:
            summary = summary or WorldSummary(tile.format, tile.bounds)
            summary.bounds = summary.bounds.hull(tile.bounds)
            summary.chunks += tile.chunks
            table.add(tile.blocks)
            validities.update(tile.validities)
            for block, count in zip(tile.blocks, tile.counts, strict=True):
                summary.loaded_cells += count
                summary.fluid_cells += count if block.fluid else 0
                by_name[block.name] += 0 if block.empty else count
    assert summary is not None
    scan.warn(of_unknown=True)
    return dataclasses.replace(
        summary,
        block_cells=by_name.total(),
        states=len(table.blocks),
        blocks=dict((+by_name).most_common()),
        unknown_blocks=dict(scan.unknown.most_common()),
        stored_light_sections={kind.name.lower(): count for kind, count in validities.items()},
    )


def _take_census(piece: ScannedTile) -> _Census:
    contents, stored = piece.contents, piece.contents.stored
    assert contents.store.bounds is not None
    validities = stored._validities() if stored else ()
    return _Census(
        contents.format.name,
        contents.store.bounds,
        stored._chunk_count() if stored else 0,
        contents.blocks,
        contents.store.count_ids()[: len(contents.blocks)].tolist(),
        collections.Counter(validity for _, validity in validities),
    )
