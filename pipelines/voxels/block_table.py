"""Packs a table of blocks for all the kernels."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxcore import BlockTable, LightTable
from jaxcore.grid.pages import IN_BOTH_LAYERS
from jaxcore.grid.types import SharedTable
from jaxcore.rays.types import encode_stops
from jaxcore.sections import UNLOADED
from jaxcore.shapes import Trait
from pipelines.device.arrays import upload
from pipelines.device.leases import SharedArray
from pipelines.voxels.block import Block
from pipelines.voxels.light_table import FEWEST_STATES
from pipelines.voxels.materials import is_visible, looks_of
from pipelines.voxels.shape_table import ShapePacker


class TablePacker:
    """Packs a table that only ever grows. Each block is looked at once."""

    def __init__(self) -> None:
        self._shapes, self._count = ShapePacker(), 0
        self._stored_ids = SharedArray((), np.uint16, UNLOADED, FEWEST_STATES)
        self._stops = SharedArray((), np.uint8, least=FEWEST_STATES)
        self._candidates = SharedArray((), np.uint8, IN_BOTH_LAYERS, FEWEST_STATES)
        self._seen_stops = SharedArray((), np.uint8, least=FEWEST_STATES)
        self._looks = SharedArray((), np.int32, least=FEWEST_STATES)

    def pack(self, blocks: Sequence[Block], light: LightTable) -> BlockTable:
        """Returns a padded table of NumPy arrays."""
        start, new, shapes = self._count, blocks[self._count :], self._shapes.pack(blocks)
        is_there = np.array([not block.is_air for block in new], bool)
        stops = is_there & np.array([not b.empty and b.shape.stops_rays for b in new], bool)
        is_shaped = shapes.traits[start : len(blocks)] & Trait.SHAPED.value != 0
        self._stored_ids.write(start, np.arange(start, len(blocks)) * is_there)
        self._stops.write(start, encode_stops(stops, is_shaped))
        self._candidates.write(start, stops + 2 * is_there)
        is_seen = is_there & np.array(list(map(is_visible, new)), bool)
        self._seen_stops.write(start, encode_stops(is_seen, is_shaped))
        self._looks.write(start, looks_of(new))
        self._count = len(blocks)
        return BlockTable(
            stored_ids=self._stored_ids.lend(),
            stops=self._stops.lend(),
            candidates=self._candidates.lend(),
            seen_stops=self._seen_stops.lend(),
            looks=self._looks.lend(),
            shapes=shapes,
            light=light,
        )


def as_shared(table: BlockTable, states: int) -> SharedTable:
    """Returns a copy on the device of the rows that are in use, for `make_grid`."""
    shapes, light = table.shapes, table.light
    rows, parts = (
        int(max(shapes.spans.max(), shapes.collider_spans.max())),
        int(light.faces.max()) + 1,
    )
    cut: BlockTable = jax.tree.map(lambda column: column[:states], table)
    cut = cut._replace(
        shapes=cut.shapes._replace(
            planes=shapes.planes[:rows], closes=shapes.closes[:rows], overhang=shapes.overhang
        ),
        light=cut.light._replace(sealed=light.sealed[:parts, :parts]),
    )
    return SharedTable(*upload(jax.tree.map(np.array, cut)))
