"""Imports a saved world into a store, a region at a time, or exports a box of it as a build."""

import collections
from pathlib import Path
from typing import NamedTuple

from pipelines.formats.build import MOST_CELLS, Build, check_size
from pipelines.formats.exports import export
from pipelines.formats.opening import (
    BlockSources,
    existing,
    nothing_loaded,
    read_world,
)
from pipelines.formats.zarr.layout import is_store
from pipelines.formats.zarr.writer import StoreWriter, write_store
from pipelines.saves.opening import open_source
from pipelines.saves.roof import read_roof
from pipelines.support.files import overlap
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import EVERYWHERE, CellBox
from pipelines.voxels.contents import warn_of_damage


class Converted(NamedTuple):
    unknown: collections.Counter[str]  # the names without a definition, with their cells
    warnings: list[str]


def convert_world(
    path: Path,
    out: Path,
    blocks: BlockSources = None,
    box: CellBox = EVERYWHERE,
    *,
    skip_damaged: bool = False,
    progress: Progress = silent,
) -> Converted:
    """Writes what `World.open(path, blocks, box=box).save(out)` would."""
    if is_store(existing(path)) and overlap(existing(path), out):
        raise ValueError(f"{out}: it would replace or lie inside its own source; choose another")
    source, unknown = open_source(path, blocks, skip_damaged), collections.Counter[str]()
    regions = [region for region in source.regions() if source.region_box(region).meets(box)]
    damage: list[str] = []

    def fill(writer: StoreWriter) -> None:
        for done, region in enumerate(regions):
            progress(done, len(regions))
            nearby = source.near(region)
            contents = nearby.read_region(region, box)
            read_roof(nearby, contents, box)
            contents.note_states_read()
            writer.add(contents)
            unknown.update(contents.count_unknown())
            damage.extend(contents.warnings)
        if writer.is_empty:
            raise nothing_loaded(path, box, damage)

    write_store(out, fill)
    warn_of_damage(damage, stacklevel=2)
    return Converted(unknown, damage)


def convert_to_build(
    path: Path,
    out: Path,
    blocks: BlockSources,
    box: CellBox,
    *,
    skip_damaged: bool,
    allow_loss: bool,
    progress: Progress,
) -> Build:
    """Writes what `World.open(path, blocks, box=box).export(out)` would."""
    if overlap(existing(path), out) and path.expanduser().is_file():
        raise ValueError(f"{out}: it would replace its own source; choose another")

    def take_build() -> Build:
        source = open_source(path, blocks, skip_damaged)
        if bounds := source.find_bounds(box):
            check_size(bounds, MOST_CELLS)  # before a whole world is loaded in vain
        contents = read_world(source, path, box, progress)
        warn_of_damage(contents.warnings, stacklevel=2)
        return Build.of(contents, box)

    return export(out, take_build, allow_loss, stacklevel=2)
