"""Imports a saved world into a store, a region at a time."""

import collections
from pathlib import Path

from pipelines.formats.opening import BlockSources, nothing_loaded, open_source
from pipelines.formats.zarr.writer import writing_store
from pipelines.progress import Progress, silent
from pipelines.world.boxes import EVERYWHERE, Box
from pipelines.world.contents import warn_of_damage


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
    source, unknown = open_source(path, blocks, skip_damaged), collections.Counter[str]()
    regions = [region for region in source.regions() if source.region_box(region).meets(box)]
    damage: list[str] = []
    with writing_store(out) as writer:
        for done, region in enumerate(regions):
            progress(done, len(regions))
            contents = source.near(region).read_region(region, box)
            writer.add(contents)
            unknown += contents.count_unknown()
            damage += contents.warnings
        if writer.is_empty:
            raise nothing_loaded(path, box, damage)
    warn_of_damage(damage, stacklevel=2)
    return unknown
