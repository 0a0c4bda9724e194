"""Finds the shade that a source's blocks cast on a box that was opened below them."""

from jaxcore import LightRules, Sky
from pipelines.formats.source import Source
from pipelines.lighting.heights import Heightmap, Heights
from pipelines.voxels.boxes import EVERYWHERE, CellBox, Column
from pipelines.voxels.palette import Palette


def read_roof(
    source: Source, bounds: CellBox, box: CellBox, rules: LightRules
) -> dict[Column, Heights]:
    """Returns the heights of the blocks above a box, given the bounds of what was loaded of it."""
    if rules.sky == Sky.NONE or not bounds.high[1] == box.high[1] < EVERYWHERE.high[1]:
        return {}
    (x0, _, z0), (x1, top, z1) = bounds
    loader = source.loader(with_light=False)
    loader.load(CellBox((x0, top, z0), (x1, EVERYWHERE.high[1], z1)))
    above = loader.contents
    heights = Heightmap(above.store, Palette(above.blocks, above.unknown, rules))
    return {chunk: heights.of(chunk) for chunk in above.store.columns}
