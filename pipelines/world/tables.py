"""Makes the table of blocks for worlds that live inside `jit`."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

from jaxcore import BlockTable, LightRules
from pipelines.formats.arrays import define_blocks
from pipelines.support.errors import UnknownBlocksWarning
from pipelines.voxels.block import Block
from pipelines.voxels.block_table import as_shared
from pipelines.voxels.palette import Palette, warn_of_dark_lamps
from pipelines.voxels.rules import as_rules


def block_table(blocks: Sequence[Block | str], rules: str | LightRules = "hytale") -> BlockTable:
    """Packs what stops rays, the shapes, the light and the colours of some blocks, for `make_grid`.

    Args:
        blocks: By id, with air first, as for `World.from_array`.
        rules: `"hytale"`, `"minecraft"` or a `LightRules`.

    Returns:
        A pytree that JAX takes for a constant, so that any number of grids share it.

    Examples:
        >>> table = vx.block_table(["air", "oak_slab[type=bottom]"], rules="minecraft")
        >>> grid = vx.kernels.make_grid([[[1]]], table)
        >>> float(vx.kernels.cast_rays(grid, (0.5, 2, 0.5), (0, -1, 0)).distance)
        1.5
    """
    light_rules = as_rules(rules)
    defined, unknown = define_blocks(blocks, light_rules)
    if unknown:
        names = ", ".join(dict.fromkeys(unknown.values()))
        message = f"no definition for {names}; an unknown block is solid and dark"
        warnings.warn(message, UnknownBlocksWarning, stacklevel=2)
    warn_of_dark_lamps(blocks, light_rules, stacklevel=2)
    return as_shared(Palette(defined, unknown, light_rules).table, len(defined))
