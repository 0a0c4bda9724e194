import itertools
import json

import numpy as np
import pytest

from pipelines import Opacity
from pipelines.formats.minecraft.states import define, make_state, parse_state
from pipelines.lighting.table import _faces_of

GAME_OPACITY = {Opacity.TRANSPARENT: 0, Opacity.SEMITRANSPARENT: 1, Opacity.SOLID: 15}


def test_every_state_matches_the_values_extracted_from_the_game(data):
    table = json.loads((data / "minecraft" / "block-light-1.21.3.json").read_bytes())
    faces = [_faces_of(tuple(map(tuple, boxes))) for boxes in table["shapes"]]
    wrong, checked = [], 0
    for name, row in table["blocks"].items():
        properties = row.get("properties", {})
        states = [
            dict(zip(properties, values, strict=True))
            for values in itertools.product(*properties.values())
        ]
        if not properties:  # the table leaves out properties that change nothing
            states = [{}]
        columns = [
            np.broadcast_to(row[key], len(states)) for key in ("opacity", "emission", "shape")
        ]
        for place, state in [*enumerate(states), (row.get("default", 0), {})]:
            opacity, emission, shape = (column[place] for column in columns)
            block, unknown = define(make_state(name, state))
            found = (
                GAME_OPACITY[block.opacity],
                block.light[0],
                _faces_of(block.occlusion),
                unknown,
            )
            if found != (opacity, emission, faces[shape], None):
                wrong.append(str(block))
            checked += 1
    assert wrong == []
    assert checked > 15_000


@pytest.mark.parametrize(
    ("state", "opacity", "emission", "fluid", "empty"),
    [
        ("grass", 0, 0, None, False),
        ("minecraft:wall_sign[waterlogged=true]", 1, 0, "water", False),
        ("copper_torch", 0, 14, None, False),
        ("waxed_oxidized_copper_bulb[lit=true]", 15, 4, None, False),
        ("candle[candles=3, lit=true]", 0, 9, None, False),
        ("oak_slab[type=double]", 15, 0, None, False),
        ("lava[level=3]", 1, 15, "lava", True),
        ("kelp", 1, 0, "water", False),
    ],
)
def test_old_new_and_wet_states(state, opacity, emission, fluid, empty):
    block, unknown = define(parse_state(state))
    assert unknown is None
    assert (GAME_OPACITY[block.opacity], block.light) == (opacity, (emission,) * 3)
    assert (block.fluid, block.empty) == (fluid, empty)
