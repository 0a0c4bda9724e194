"""The plain readers of payloads, against the counts that the samples' notes give."""

import nbtlib
import pytest

from tests.builders import prefabs, schematics
from tests.reference import payloads, saves
from tests.reference.payloads import Payload, read_build, read_prefab, summary


def payload(kind, text):
    return Payload(kind, nbtlib.parse_nbt(text))


@pytest.mark.parametrize(
    ("name", "size", "blocks", "block_entities"),
    [
        ("minecraft/schematics/demo.litematic", (4, 3, 4), 8, 1),
        ("minecraft/schematics/tower.litematic", (17, 58, 17), 2433, 10),
        ("minecraft/schematics/smallhouse1.schem", (21, 28, 20), 3201, 72),
        ("minecraft/schematics/sponge-v3.schem", (17, 12, 12), 627, 1),
        ("minecraft-more/builds/plains-normal.nbt", (10, 8, 27), 522, 1),
        ("minecraft-more/builds/viking-house1.schematic", (23, 35, 23), 2492, 0),
        ("minecraft-more/schematica/starlight-infuser.schematic", (7, 7, 7), 93, 0),
        ("minecraft-more/schematica/empowerer.schematic", (7, 1, 7), 5, 5),
    ],
)
def test_each_kind_of_build_has_its_payloads_on_its_blocks(
    data, name, size, blocks, block_entities
):
    build = read_build(data / name)
    filled = {cell for cell, state in payloads.upgraded_states(build).items() if state != "air"}
    assert (build.size, len(filled), len(build.payloads)) == (size, blocks, block_entities)
    for cell, each in build.payloads.items():
        assert cell in filled
        assert ":" in each.type or each.type == payloads.entity_type(build.states[cell])


@pytest.mark.parametrize(
    ("name", "block_entities", "stacks", "tagged", "signs"),
    [
        ("spinny.litematic", 28, 1, 1, 2),
        ("brewer.litematic", 380, 1028, 242, 11),
        ("divider.schem", 657, 704, 0, 1),
    ],
)
def test_the_builds_with_items_and_signs(data, name, block_entities, stacks, tagged, signs):
    found = read_build(data / "minecraft-more" / "builds" / name).payloads.values()
    items = [stack for each in found for stack in each.tags.get("Items", [])]
    assert (len(found), len(items)) == (block_entities, stacks)
    assert sum("tag" in stack for stack in items) == tagged
    assert sum(each.type == "sign" for each in found) == signs


def test_a_litematic_of_many_regions(data):
    build = read_build(data / "minecraft-more" / "builds" / "multi-region01.litematic")
    assert (build.size, len(build.payloads)) == ((76, 51, 92), 6022)
    assert 76 * 51 * 92 - len(build.states) == 272_583


def test_a_litematics_entities_lie_in_its_box_although_its_size_is_negative(data):
    build = read_build(data / "minecraft-more" / "builds" / "brewer.litematic")
    assert len(build.entities) == 32
    assert all(payloads.is_in(each.position, (0, 0, 0), build.size) for each in build.entities)


def test_a_later_region_covers_the_payloads_of_an_earlier_one(tmp_path):
    first = schematics.region([[["chest", "chest"]]], low=(5, 0, 0))
    first["TileEntities"] = nbtlib.parse_nbt("[{x: 0, y: 0, z: 0, a: 1}, {x: 0, y: 0, z: 1, a: 2}]")
    path = tmp_path / "a.litematic"
    second = schematics.region([[["chest"]]], low=(5, 0, 0))
    path.write_bytes(schematics.file(schematics.litematic(first, second)))
    assert read_build(path).payloads == {(0, 0, 1): ("chest", {"a": 2})}


def test_a_chunks_payloads_lie_on_blocks_of_their_type(data):
    tags = saves.minecraft_tags(
        saves.minecraft_blobs(data / "minecraft" / "1.16.5-village")[8, -15]
    )
    found = payloads.chunk_payloads(tags)
    assert {each.type for each in found.values()} == {"bed", "chest"}
    for (x, y, z), each in found.items():
        state = saves.minecraft_states(tags, y // 16)[x % 16, y % 16, z % 16]
        assert payloads.entity_type(state) == each.type


@pytest.mark.parametrize(
    ("old", "step", "new"),
    [
        ("stone_slab[type=top]", 1802, "smooth_stone_slab[type=top]"),
        ("brick_wall[east=true,west=false]", 2503, "brick_wall[east=low,west=none]"),
        ("jigsaw[facing=east]", 2518, "jigsaw[orientation=east_up]"),
        (
            "redstone_wire[east=up,north=none,south=none,west=none]",
            2531,
            "redstone_wire[east=up,north=none,south=none,west=side]",
        ),
        ("cauldron[level=2]", 2679, "water_cauldron[level=2]"),
        ("weathered_cut_copper", 2690, "oxidized_cut_copper"),
        ("grimstone_slab", 2696, "cobbled_deepslate_slab"),
        ("creaking_heart[active=true]", 4294, "creaking_heart[creaking_heart_state=awake]"),
    ],
)
def test_a_step_upgrades_only_older_states(old, step, new):
    assert payloads.upgrade_state(f"minecraft:{old}", step - 1) == new
    assert payloads.upgrade_state(old, step) == old
    assert payloads.upgrade_state(old, step - 2, target=step - 1) == old


@pytest.mark.parametrize(
    ("state", "turns", "mirror", "expected"),
    [
        ("oak_door[facing=north,hinge=left]", 1, "x", "oak_door[facing=west,hinge=right]"),
        ("oak_fence[east=true,north=false]", 1, None, "oak_fence[north=true,west=false]"),
        ("rail[shape=south_west]", 1, None, "rail[shape=south_east]"),
        ("rail[shape=north_south]", 1, None, "rail[shape=east_west]"),
        ("oak_sign[rotation=1]", 3, "z", "oak_sign[rotation=11]"),
    ],
)
def test_turned_states(state, turns, mirror, expected):
    assert payloads.turn_state(state, turns, mirror) == expected


def test_a_summary_reads_only_the_form_of_its_version():
    old = payload("chest", '{Items: [{Slot: 3b, id: "minecraft:stone", Count: 5b}]}')
    new = payload("chest", '{Items: [{Slot: 3b, id: "minecraft:stone", count: 5}]}')
    assert summary(old, 3817) == summary(new, 3818) == (((3, "stone", 5),), ())
    assert summary(old, 3818) != summary(new, 3818) != summary(new, 3817)
    signs = {
        3438: payload("sign", """{Text1: '{"text":"H","extra":["i"]}'}"""),
        3439: payload("sign", """{front_text: {messages: ['"Hi"', '""', '""', '""']}}"""),
        4290: payload("sign", '{front_text: {messages: [{text: "Hi"}, {}, {}, {}]}}'),
    }
    for version, sign in signs.items():
        assert summary(sign, version)[1] == ("Hi", *[""] * 7)
        assert not payloads.is_empty(sign, version)
    assert summary(signs[3438], 3439) != summary(signs[3439], 3439) != summary(signs[3439], 4290)


def test_both_kinds_of_prefab_give_the_same_payloads(tmp_path):
    for name, make in (("a.prefab.json", prefabs.json_file), ("a.lpf", prefabs.lpf)):
        (tmp_path / name).write_bytes(make(*prefabs.sample(), anchor=(4, 5, 6)))
        assert read_prefab(tmp_path / name)[:4] == (
            {(-1, 2, 3): {}},
            {(-1, 2, 3): 3},
            {(1, 0, 0): 0.75},
            {(1, 1, 0): ("Water", 1)},
        )


def test_the_real_prefabs(data):
    found = list(map(read_prefab, (data / "hytale" / "prefabs").rglob("*.prefab.json*")))
    assert len(found) == 124
    assert {support for each in found for support in each.support.values()} == {15}
    assert {tuple(c) for each in found for c in each.components.values()} == {("Components",)}
    assert {row for each in found for row in each.fluids.values()} == {
        ("Empty", 0),
        ("Lava_Source", 1),
        ("Water_Source", 1),
    }
