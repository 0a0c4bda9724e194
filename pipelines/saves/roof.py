"""Finds the shade that a source's blocks cast on a box that was opened below them."""

from jaxcore import Sky
from pipelines.formats.source import Source
from pipelines.lighting.heights import Heightmap
from pipelines.voxels.boxes import EVERYWHERE, CellBox
from pipelines.voxels.contents import Contents
from pipelines.voxels.palette import Palette


def read_roof(source: Source, contents: Contents, box: CellBox) -> None:
    """Gives what was loaded of a box the heights of the blocks above that box."""
    bounds, rules, top = contents.store.bounds, contents.rules, box.high[1]
    if bounds is None or rules.sky == Sky.NONE or top >= EVERYWHERE.high[1]:
        return
    (x0, _, z0), (x1, _, z1) = bounds
    loader = source.loader(with_light=False)
    loader.load(CellBox((x0, top, z0), (x1, EVERYWHERE.high[1], z1)))
    above = loader.contents
    heights = Heightmap(above.store, Palette(above.blocks, above.unknown, rules), above.roof)
    contents.roof.update({chunk: heights.of(chunk) for chunk in above.store.columns})
