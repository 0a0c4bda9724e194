"""Imports a saved world into a store, a region at a time."""

import collections
from pathlib import Path

from pipelines.formats.opening import BlockSources, existing, nothing_loaded, open_source
from pipelines.formats.zarr.layout import is_store
from pipelines.formats.zarr.writer import StoreWriter, write_store
from pipelines.support.files import overlap
from pipelines.support.work import Progress, silent
from pipelines.voxels.boxes import EVERYWHERE, Box
from pipelines.voxels.contents import warn_of_damage


def convert_world(
    path: Path,
    out: Path,
    blocks: BlockSources = None,
    box: Box = EVERYWHERE,
    *,
    skip_damaged: bool = False,
    progress: Progress = silent,
) -> collections.Counter[str]:
    """Writes what `World.open(path, blocks, box=box).save(out)` would. Returns undefined names."""
    if is_store(existing(path)) and overlap(existing(path), out):
        raise ValueError(f"{out}: it would replace or lie inside its own source; choose another")
    source, unknown = open_source(path, blocks, skip_damaged), collections.Counter[str]()
    regions = [region for region in source.regions() if source.region_box(region).meets(box)]
    damage: list[str] = []

    def fill(writer: StoreWriter) -> None:
        for done, region in enumerate(regions):
            progress(done, len(regions))
            contents = source.near(region).read_region(region, box)
            writer.add(contents)
            unknown.update(contents.count_unknown())
            damage.extend(contents.warnings)
        if writer.is_empty:
            raise nothing_loaded(path, box, damage)

    write_store(out, fill)
    warn_of_damage(damage, stacklevel=2)
    return unknown
