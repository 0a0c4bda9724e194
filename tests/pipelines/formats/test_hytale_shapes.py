"""Hitboxes, materials and block sets."""

import numpy as np
import pytest

from pipelines import Block, FormatError, Shape, UnknownBlocksWarning, World, read_block_set
from pipelines.formats.hytale.definitions import Definitions
from tests.builders.hytale import chunk, section, write_pack, write_region


def item(parent=None, categories=None, **block_type):
    return {"Parent": parent, "Categories": categories, "BlockType": block_type}


ASSETS = {
    "Items/Bench_Oak": item(None, ["Seats", "Wood"], Material="Solid", HitboxType="bench"),
    "Items/Bench_Iron": item("Bench_Oak", ["Seats"], Group="Metal"),
    "Items/Bench[Old]": item("Bench_Oak", HitboxType="Absent"),
    "Items/Fern": item(Group="Plants", State={"Definitions": {"Dry": {"Material": "Solid"}}}),
    "Items/Orphan": item("Absent"),
    "Block/Hitboxes/Bench": {"Boxes": [{"Min": {}, "Max": {"X": 1.5, "Y": 0.25, "Z": 1}}]},
}


def test_a_hitbox_is_turned_and_spread_over_its_filler_cells(tmp_path):
    names, filler = np.full((32, 32, 32), "Empty", "U9"), np.zeros((32, 32, 32), int)
    names[4, 0, 3:5], filler[4, 0, 3] = "Bench_Oak", 31 << 5  # z = -1
    write_region(
        tmp_path / "chunks", {(0, 0): chunk({0: section(names, rotation=1, filler=filler)})}
    )
    world = World.open(tmp_path / "chunks", write_pack(tmp_path / "pack", ASSETS))
    places = np.array([(4.5, 0.2, z) for z in (3.4, 3.6, 4.9)])
    assert world.raycast(np.add(places, (0, 1, 0)), (0, -1, 0)).point[1:, 1].tolist() == [
        0.25,
        0.25,
    ]
    assert world.collide_points(places).hit.tolist() == [False, True, True]


def test_hitbox_and_material_are_inherited_and_have_their_defaults(tmp_path):
    definitions = Definitions([write_pack(tmp_path, ASSETS)])
    names = "Bench_Iron", "Bench[Old]", "Fern", "*Fern_State_Definitions_Dry", "Orphan"
    found = [(block.shape.kind, block.collides) for block in map(definitions.block, names)]
    assert found == [
        ("aabb", True),
        ("full", True),
        ("full", False),
        ("full", True),
        ("full", True),
    ]


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [([], "at least one box"), ([{"Min": {"X": "0"}, "Max": {}}], "X must be a number")],
)
def test_a_bad_hitbox_is_named_and_is_a_cube(tmp_path, boxes, cause):
    pack = write_pack(tmp_path, ASSETS | {"Block/Hitboxes/Bench": {"Boxes": boxes}})
    with pytest.warns(UnknownBlocksWarning, match=f"Bench.json: .*{cause}"):
        assert Definitions([pack]).block("Bench_Oak").shape == Shape()


@pytest.mark.parametrize(
    ("rules", "members"),
    [
        ({"IncludeBlockTypes": ["Bench_*", "fern", "Nothing"]}, "Bench_Oak Bench_Iron"),
        ({"IncludeBlockTypes": ["Bench[Old]", "F?rn", "Undef*"]}, "Bench[Old] Fern Undefined"),
        ({"IncludeHitboxTypes": ["bench"], "ExcludeBlockGroups": ["Met*"]}, "Bench_Oak"),
        ({"IncludeAll": True, "ExcludeHitboxTypes": ["Full", "Absent"]}, "Bench_Oak Bench_Iron"),
        ({"IncludeCategories": [["Seats", "Wood"]], "ExcludeBlockTypes": ["*"]}, "Bench_Iron"),
        ({"Parent": "seats", "ExcludeCategories": [["Wood"]]}, "Bench_Iron Fern"),
    ],
)
def test_a_sets_rules_apply_in_order(tmp_path, rules, members):
    seats = {"IncludeCategories": [["Seats"]], "IncludeBlockGroups": ["Plants"]}
    pack = write_pack(tmp_path, ASSETS | {"Block/Sets/Own": rules, "Block/Sets/Seats": seats})
    holds = read_block_set("Own", pack)
    names = "Bench_Oak", "Bench_Iron", "Bench[Old]", "Fern", "Undefined"
    assert [name for name in names if holds(Block(name))] == members.split()


def test_a_bad_set_is_named(tmp_path):
    sets = {"A": {"Parent": "B"}, "B": {"Parent": "a"}, "C": {"IncludeCategories": ["Seats"]}}
    pack = write_pack(tmp_path, {f"Block/Sets/{name}": rules for name, rules in sets.items()})
    with pytest.raises(FormatError, match="never end: A -> B -> a"):
        read_block_set("A", pack)
    with pytest.raises(FormatError, match=r"C\.json: each item of IncludeCategories must be a"):
        read_block_set("C", pack)
    with pytest.raises(ValueError, match="no block set 'D'"):
        read_block_set("D", pack)


def test_real_sets(data):
    assets = data / "hytale/blocks/vanilla-excerpts"
    with pytest.warns(UnknownBlocksWarning, match="StoneAndSoil has the parent Stone"):
        soil = read_block_set("StoneAndSoil", assets)
    world = World.from_array([[[1, 0, 2]]], ["air", "Soil_Dirt", "Bench_Weapon"])
    looks = (0.5, 0.5, 1.5), [(0, 0, -1), (0, 0, 1)], 5
    assert world.target_in_set(*looks, soil).hit.tolist() == [True, False]
    assert world.target_in_set(*looks, read_block_set("Fence", assets)).hit.tolist() == [
        False,
        True,
    ]


def test_real_hitboxes_may_leave_out_zeros(data):
    pack = data / "hytale/blocks/orbis-galactic"
    definitions = Definitions([pack])
    blocks = (definitions.block(path.stem) for path in (pack / "Server/Item/Items").rglob("*.json"))
    shapes = {block.shape for block in blocks if block}
    assert Shape("aabb", [(-1, 0, 0, 2, 3, 1)]) in shapes and len(shapes) > 8
