"""Imports a saved world into a store, a region at a time."""

import collections
from pathlib import Path

from pipelines.formats.opening import BlockSources, nothing_loaded, open_source
from pipelines.formats.zarr.writer import writing_store
from pipelines.progress import Progress
from pipelines.world.boxes import Box


def convert_world(
    path: Path, out: Path, blocks: BlockSources, box: Box, progress: Progress
) -> collections.Counter[str]:
    """Writes what `World.open(path, blocks, box=box).save(out)` would. Returns undefined names."""
    source, unknown = open_source(path, blocks), collections.Counter[str]()
    regions = [region for region in source.regions() if source.region_box(region).meets(box)]
    with writing_store(out) as writer:
        for done, region in enumerate(regions):
            progress(done, len(regions))
            contents = source.near(region).read_region(region, box)
            writer.add(contents)
            unknown += contents.count_unknown()
        if writer.is_empty:
            raise nothing_loaded(path, box)
    return unknown
