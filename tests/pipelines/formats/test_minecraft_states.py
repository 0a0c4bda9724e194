import dataclasses
import itertools
import json

import numpy as np
import pytest

from pipelines import Opacity, World
from pipelines.formats.minecraft.spelling import make_state, parse_state
from pipelines.formats.minecraft.states import define
from pipelines.voxels.light_table import _faces_of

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


@pytest.mark.parametrize(("facing", "levels"), [("east", [15, 0, 0]), ("north", [15, 14, 13])])
def test_a_shelfs_back_seals_light(facing, levels):
    names = ["air", "glowstone", f"oak_shelf[facing={facing}]"]
    world = World.from_array(np.reshape([1, 2, 0], (3, 1, 1)), names, rules="minecraft")
    world.relight()
    assert (world.light(*world.bounds) & 15).ravel().tolist() == levels


def test_every_shelf_has_the_games_boxes(data):
    table = json.loads((data / "minecraft" / "block-shapes-26.1.json").read_bytes())
    shelves = {name: row for name, row in table["blocks"].items() if name.endswith("_shelf")}
    assert len(shelves) == 12
    for name, row in shelves.items():
        states = itertools.product(*row["properties"].values())
        for values, shape in zip(states, row["collision"], strict=True):
            block, _ = define(make_state(name, dict(zip(row["properties"], values, strict=True))))
            assert _faces_of(block.occlusion) == _faces_of(
                tuple(map(tuple, table["shapes"][shape]))
            )


@pytest.mark.parametrize(
    ("state", "model"),
    [
        ("chiseled_cinnabar", "stone"),
        ("potent_sulfur", "stone"),
        ("polished_sulfur_stairs[half=top]", "tuff_stairs[half=top]"),
        ("cinnabar_brick_wall[waterlogged=true]", "tuff_wall[waterlogged=true]"),
        ("sulfur_spike", "pointed_dripstone"),
        ("light_blue_wool_slab[type=double]", "tuff_slab[type=double]"),
        ("black_concrete_stairs", "tuff_stairs"),
        ("poplar_shelf[facing=west]", "oak_shelf[facing=west]"),
        ("stripped_poplar_wood", "stripped_oak_wood"),
        ("potted_poplar_sapling", "potted_oak_sapling"),
        ("yellow_poplar_leaves", "oak_leaves"),
        ("red_shrub", "bush"),
    ],
)
def test_the_blocks_of_26_2_and_26_3(state, model):
    (block, unknown), (like, _) = define(parse_state(state)), define(parse_state(model))
    assert (dataclasses.replace(block, name=like.name), unknown) == (like, None)


def test_new_blocks_with_shapes_of_their_own():
    names = ["air", "straw_bed[part=head,facing=east]", "shelf_mushroom[age=1,facing=south]"]
    world = World.from_array([[[1, 2]]], names, rules="minecraft")
    tops = world.raycast([(0.9, 3, 0.5), (0.1, 3, 0.5), (0.5, 3, 1.1)], (0, -1, 0)).point[:, 1]
    assert (tops * 16).tolist() == [5, 4, 11]
