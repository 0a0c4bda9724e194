"""Block entities stay with their blocks through edits, pastes, stores and writes."""

import copy
import pickle

import nbtlib
import numpy as np
import pytest

from pipelines import BlockEntity, LossWarning, World
from pipelines.voxels.payloads import Unparsed
from tests.builders.contents import APPLES, COAL, entities_in, entity, flat_save, one_block
from tests.builders.minecraft import write_region
from tests.pipelines.saves.test_write_back import as_bytes
from tests.reference import payloads, saves

pytestmark = pytest.mark.filterwarnings("ignore::pipelines.UnknownBlocksWarning")

A, B = (1, 16, 1), (4, 16, 1)
HELLO = """{front_text: {messages: ['"Hello"', '""', '""', '""']}}"""


@pytest.fixture
def chests(tmp_path):
    blocks = {A: ("chest", "minecraft:chest", APPLES), B: ("chest", "minecraft:chest", COAL)}
    return flat_save(tmp_path / "save", blocks=blocks)


def test_a_world_lists_its_block_entities(chests):
    world = World.open(chests)
    listed, apples = world.block_entities, [{"Slot": 0, "id": "minecraft:apple", "count": 5}]
    assert list(listed) == [A, B] and (0, 0, 0) not in listed and "chest" not in listed
    assert listed[np.array(A)] == BlockEntity("chest", {"Items": apples}, 3955)
    listed[A].data["Items"].clear()
    assert listed[A].data == {"Items": apples}
    with pytest.raises(TypeError):
        listed[A] = listed[B]
    world.fill(B, np.add(B, 1), "stone")
    assert (
        list(listed) == [A] == list(World.open(chests, box=((0, 0, 0), (4, 99, 9))).block_entities)
    )


def test_nothing_is_parsed_until_it_is_asked_for(chests, monkeypatch):
    monkeypatch.setattr(Unparsed, "by_column", property(lambda _: pytest.fail("it was parsed")))
    world = World.open(chests)
    world.set_blocks([(2, 16, 1), (3, 3, 3)], [world.id_of("glowstone"), 0])
    world.fill((8, 8, 8), (16, 20, 16), "dirt")
    world.paste(World.from_array([[[1]]], ["air", "sand"], rules="minecraft"), (1, 17, 1))
    world.relight()
    copy.deepcopy(world).unload(*world.bounds)
    with pytest.raises(pytest.fail.Exception):
        len(world.block_entities)


@pytest.mark.parametrize("tags", [COAL, None])
def test_a_pasted_chest_has_its_own_items(chests, tmp_path, tags):
    world = World.open(chests)
    world.paste(one_block(tmp_path / "a.schem", "chest", tags and "minecraft:chest", tags), A)
    report = world.write_back(in_place=True)
    assert (report.cells, report.edited, report.overwritten) == (0, 1, 1)
    assert report.payloads == bool(tags)
    assert entities_in(chests)[A] == (entity("chest", tags) if tags else entity("DUMMY"))
    assert world.write_back(in_place=True).edited == 0


def test_two_chests_that_are_mirrored_in_place_swap_their_items(chests):
    world = World.open(chests, box=(A, np.add(B, 1)))
    world.paste(world, mirror="x")
    world.write_back(in_place=True)
    assert entities_in(chests) == {A: entity("chest", COAL), B: entity("chest", APPLES)}


@pytest.mark.parametrize("edit", ["set_blocks", "fill", "load"])
@pytest.mark.parametrize(
    ("old", "kind", "new", "stays"),
    [
        ("oak_sign", "sign", "spruce_wall_sign", True),
        ("copper_chest", "chest", "waxed_copper_chest", True),
        ("red_shulker_box", "shulker_box", "shulker_box", True),
        ("skeleton_skull", "skull", "player_wall_head", True),
        ("mod:crate[open=false]", "mod:storage", "mod:crate[open=true]", True),
        ("oak_sign", "sign", "oak_hanging_sign", False),
        ("chest", "chest", "trapped_chest", False),
        ("furnace", "furnace", "blast_furnace", False),
    ],
)
def test_a_payload_stays_while_its_type_does(tmp_path, edit, old, kind, new, stays):
    full_kind = kind if ":" in kind else f"minecraft:{kind}"
    save = flat_save(tmp_path / "save", 4671, {A: (old, full_kind, "{Mark: 7}")})
    world = World.open(save)
    block_id = world.id_of(new)
    {
        "set_blocks": lambda: world.set_blocks(A, block_id),
        "fill": lambda: world.fill(A, np.add(A, 1), block_id),
        "load": lambda: world.load([[[block_id]]], A),
    }[edit]()
    assert (A in world.block_entities) == stays
    assert world.write_back(in_place=True, allow_unknown=True).overwritten == (not stays)
    assert entities_in(save) == {A: entity(kind, "{Mark: 7}") if stays else entity("DUMMY")}


def test_a_chest_that_is_broken_and_placed_again_is_empty(chests):
    world = World.open(chests)
    for block in ("air", "chest"):
        world.set_blocks(A, world.id_of(block))
    world.write_back(in_place=True)
    assert entities_in(chests) == {A: entity("DUMMY"), B: entity("chest", COAL)}


def test_a_mods_crate_moves_with_its_payload_and_a_warning(tmp_path):
    save = flat_save(tmp_path / "save", blocks={A: ("mod:crate", "mod:storage", "{Energy: 9L}")})
    world = World.open(save)
    with pytest.warns(LossWarning, match="mod:storage may name positions") as caught:
        world.paste(World.open(save, box=(A, np.add(A, 1))), B)
    assert [each.filename for each in caught if each.category is LossWarning] == [__file__]
    world.set_blocks(A, 0)
    world.write_back(in_place=True, allow_unknown=True)
    assert entities_in(save) == {B: entity("mod:storage", "{Energy: 9L}")}


@pytest.mark.parametrize("route", ["store", "convert", "relit store", "pickle", "copy"])
def test_payloads_come_through_stores_and_copies(voxjax, chests, tmp_path, route):
    world, store = World.open(chests), tmp_path / "store"
    if route == "convert":
        assert voxjax("convert", chests, "--out", store).status == 0
    else:
        world.save(store)
    if route == "relit store":
        assert voxjax("relight", store, "--out", tmp_path / "lit").status == 0
        store = tmp_path / "lit"
    twins = {
        "pickle": lambda: pickle.loads(pickle.dumps(world)),
        "copy": lambda: copy.deepcopy(world),
    }
    twin = twins.get(route, lambda: World.open(store))()
    other = flat_save(tmp_path / "other")
    target = World.open(other)
    target.paste(twin)
    target.write_back(in_place=True)
    assert entities_in(other) == entities_in(chests)


def test_a_refused_edit_leaves_the_payloads(chests):
    world = World.open(chests)
    with pytest.raises(ValueError, match="not loaded"):
        world.set_blocks([A, (99, 0, 0)], 0)
    assert list(world.block_entities) == [A, B]


def written(tmp_path, state, tags, version, target, **paste):
    """Returns the entity that arrives at A when a block is pasted into a save of some version."""
    kind = payloads.entity_type(state) or "mod:storage"
    build = one_block(tmp_path / "a.schem", state, kind, tags, version)
    save = flat_save(tmp_path / "save", target)
    world = World.open(save)
    world.paste(build, A, **paste)
    world.write_back(in_place=True, allow_unknown=True)
    return entities_in(save).get(A)


def stack(name, count="Count: 5b", holder="Items: [{{Slot: 3b, {}}}]"):
    return "{" + holder.format(f'id: "minecraft:{name}", {count}') + "}"


def side(*lines, color="black", glows=0):
    return f'{{messages: [{", ".join(lines)}], color: "{color}", has_glowing_text: {glows}b}}'


BLANK, BLANK_NBT = """'{"text":""}'""", '{text: ""}'
OLD_SIGN = """{Text1: '"Hi"', Text2: '{"text":"é","bold":true}', Color: "red", GlowingText: 1b}"""
TWO_SIDES = "{{front_text: {}, back_text: {}, is_waxed: 0b{}}}"
SIGN_OF_1_20 = TWO_SIDES.format(
    side("""'"Hi"'""", """'{"text":"é","bold":true}'""", BLANK, BLANK, color="red", glows=1),
    side(*[BLANK] * 4),
    "",
)
NBT_FRONT = side(
    '{text: "Hi"}', '{text: "é", bold: 1b}', BLANK_NBT, BLANK_NBT, color="red", glows=1
)


@pytest.mark.parametrize(
    ("state", "tags", "version", "target", "expected"),
    [
        ("chest", stack("stone"), 1976, 3700, stack("stone")),
        ("chest", stack("stone"), 3700, 1976, stack("stone")),
        ("chest", stack("stone"), 2586, 3955, stack("stone", "count: 5")),
        (
            "chest",
            stack("bow", "Count: 1b, tag: {Damage: 0}"),
            2586,
            3955,
            stack("bow", "count: 1"),
        ),
        ("chest", stack("grass"), 2586, 3700, stack("short_grass")),
        ("chest", stack("scute"), 2586, 4790, stack("turtle_scute", "count: 5")),
        ("chest", stack("chain", "count: 5"), 3955, 4790, stack("iron_chain", "count: 5")),
        ("chest", stack("rose_red"), 1631, 1976, stack("red_dye")),
        (
            "lectern",
            stack("book", holder="Book: {{{}}}"),
            2586,
            3955,
            stack("book", "count: 5", "Book: {{{}}}"),
        ),
        ("oak_sign", OLD_SIGN, 2730, 3337, OLD_SIGN),
        ("oak_sign", OLD_SIGN, 2730, 3955, SIGN_OF_1_20),
        ("oak_sign", OLD_SIGN, 2730, 4790, TWO_SIDES.format(NBT_FRONT, side(*[BLANK_NBT] * 4), "")),
        (
            "oak_sign",
            SIGN_OF_1_20,
            3955,
            5023,
            TWO_SIDES.format(NBT_FRONT, side(*[BLANK_NBT] * 4), ", allow_op_features: 1b"),
        ),
        (
            "oak_sign",
            """{front_text: {messages: ['"a"', 'not JSON', '7', '']}}""",
            3955,
            4790,
            '{front_text: {messages: ["a", "not JSON", "7", ""]}}',
        ),
        (
            "oak_sign",
            """{front_text: {messages: ['["a",{"text":"b"}]', '{"text":"","extra":["c"]}']}}""",
            3955,
            4790,
            '{front_text:{messages:[{text: "a", extra: [{text: "b"}]}, {text: "", extra: ["c"]}]}}',
        ),
        ("comparator", "{OutputSignal: 7}", 4790, 1976, "{OutputSignal: 7}"),
    ],
)
def test_what_is_copied_or_translated(tmp_path, state, tags, version, target, expected):
    found = written(tmp_path, state, tags, version, target)
    assert found == entity(payloads.entity_type(state), expected)


def test_an_emoji_on_a_sign_is_spelled_as_java_does(tmp_path):
    line = '{Text1: \'{"text":"\\\\ud83d\\\\ude00"}\'}'
    build = one_block(tmp_path / "a.schem", "oak_sign", "minecraft:sign", line, 2730)
    world = World.open(save := flat_save(tmp_path / "save", 4790))
    world.paste(build, A)
    world.write_back(in_place=True)
    front = World.open(save).block_entities[A].data["front_text"]
    assert front["messages"][0] == {"text": "\N{GRINNING FACE}"}
    blob = saves.minecraft_blobs(save / "region")[0, 0][1]
    assert b"\xed\xa0\xbd\xed\xb8\x80" in saves.zlib.decompress(blob)


LOSSES = [
    ("chest", stack("bow", "Count: 1b, tag: {Damage: 3}"), 3465, 3955, "tags or components at"),
    ("chest", stack("stone", "count: 5"), 3955, 3700, "items at DataVersion 3818"),
    ("chest", stack("spyglass"), 2730, 2586, "has no spyglass"),
    ("chest", stack("short_grass"), 3700, 3465, "has no short_grass"),
    ("chest", """{CustomName: '"Mine"'}""", 3955, 4790, "DataVersion 4290"),
    ("chest", '{Lock: "key"}', 3955, 4189, "DataVersion 4068"),
    ("oak_sign", HELLO, 3465, 3337, "signs at DataVersion 3439"),
    ("oak_sign", """{Text1: '{"text":"a","clickEvent":{}}'}""", 2730, 4790, "can be clicked"),
    ("furnace", "{BurnTime: 9s}", 3955, 4189, "DataVersion 4181"),
    ("white_banner", '{Patterns: [{Color: 1, Pattern: "bs"}]}', 3465, 3955, "DataVersion 3818"),
    ("spawner", '{SpawnData: {entity: {id: "minecraft:pig"}}}', 3953, 3955, "holds mobs"),
    ("beehive", '{bees: [{entity_data: {id: "minecraft:bee"}}]}', 3953, 3955, "holds mobs"),
]


@pytest.mark.parametrize(("state", "tags", "version", "target", "why"), LOSSES)
def test_a_loss_stops_the_write_unless_it_is_allowed(tmp_path, state, tags, version, target, why):
    build = one_block(tmp_path / "a.schem", state, payloads.entity_type(state), tags, version)
    world = World.open(save := flat_save(tmp_path / "save", target))
    world.paste(build, A)
    before, words = saves.files_in(tmp_path), rf"{state} at \(1, 16, 1\), since .*{why}"
    for destination in ({"out": tmp_path / "out"}, {"in_place": True}):
        with pytest.raises(ValueError, match=rf"{words}.*allow_loss=True"):
            world.write_back(**destination)
    assert saves.files_in(tmp_path) == before and not (tmp_path / "out").exists()
    with pytest.warns(LossWarning, match=words) as caught:
        assert world.write_back(in_place=True, allow_loss=True).lost == 1
    assert caught[0].filename == __file__ and entities_in(save) == {A: entity("DUMMY")}


@pytest.mark.parametrize(
    ("state", "tags", "target", "expected"),
    [
        ("furnace", "{BurnTime: 0s, Items: [], RecipesUsed: {}}", 4790, entity("DUMMY")),
        ("oak_sign", TWO_SIDES.format(*[side(*[BLANK] * 4)] * 2, ""), 2586, entity("DUMMY")),
        ("red_bed", "{}", 4903, None),
    ],
)
def test_an_empty_payload_crosses_any_step_in_silence(tmp_path, state, tags, target, expected):
    assert written(tmp_path, state, tags, 3955, target) == expected


def test_an_export_that_would_lose_something_is_refused(voxjax, tmp_path):
    world = one_block(tmp_path / "a.schem", *LOSSES[0][:1], "minecraft:chest", *LOSSES[0][1:3])
    world.fill((1, 0, 0), (2, 1, 1), "vault")  # which needs a game from after the step
    world.save(tmp_path / "store")
    (tmp_path / "b.schem").write_text("mine")
    with pytest.raises(ValueError, match=r"chest at \(0, 0, 0\).*allow_loss=True"):
        world.export(tmp_path / "b.schem")
    assert voxjax("convert", "store", "--out", "b.schem").status == 2
    assert (tmp_path / "b.schem").read_text() == "mine"
    with pytest.warns(LossWarning, match="chest at") as caught:
        world.export(tmp_path / "b.schem", allow_loss=True)
    assert caught[0].filename == __file__ and not nbtlib.load(tmp_path / "b.schem")["BlockEntities"]
    allowed = voxjax("convert", "store", "--out", "b.schem", "--allow-loss")
    assert (allowed.status, allowed.err.count("warning")) == (0, 1)
    world.export(tmp_path / "b.vox")


SHERDS = '{{sherds: ["a", "{}", "{}", "minecraft:brick"]}}'
SAVING = '{{mode: "SAVE", posX: {}, posY: 1, posZ: {}, sizeX: {}, sizeY: 2, sizeZ: {}}}'
LOADING = '{{mode: "LOAD", posX: {}, posY: 0, posZ: {}, rotation: "{}", mirror: "{}"}}'
PISTON = '{{facing: {}, blockState: {{Name: "minecraft:oak_log", Properties: {{axis: "{}"}}}}}}'
TURN, MIRROR = {"turns": 1}, {"mirror": "x"}


@pytest.mark.parametrize(
    ("state", "tags", "paste", "expected"),
    [
        ("beehive", "{flower_pos: [I; 2, 0, 5]}", {}, "{flower_pos: [I; 3, 16, 6]}"),
        ("beehive", "{flower_pos: [I; 2, 0, 5]}", TURN, "{flower_pos: [I; 6, 16, -1]}"),
        (
            "end_gateway",
            "{ExitPortal: {X: 2, Y: 0, Z: 5}}",
            MIRROR,
            "{ExitPortal: {X: -1, Y: 16, Z: 6}}",
        ),
        ("sculk_sensor", "{listener: {range: 8}, last: 3}", {}, "{last: 3}"),
        (
            "spawner",
            "{SpawnData: {entity: {Pos: [2.5d, 0d, 0.5d]}}}",
            TURN,
            "{SpawnData: {entity: {Pos: [1.5d, 16d, -0.5d]}}}",
        ),
        ("decorated_pot", '{sherds: ["a", "b", "c"]}', MIRROR, SHERDS.format("c", "b")),
        ("decorated_pot", SHERDS.format("b", "c"), TURN, SHERDS.format("b", "c")),
        (
            "jigsaw",
            '{final_state: "ladder[facing=north]"}',
            TURN,
            '{final_state: "minecraft:ladder[facing=west]"}',
        ),
        ("moving_piston", PISTON.format(2, "x"), TURN, PISTON.format(4, "z")),
        ("structure_block", SAVING.format(1, 0, 3, 5), TURN, SAVING.format(0, -3, 5, 3)),
        ("structure_block", SAVING.format(1, 0, 3, 5), MIRROR, SAVING.format(-3, 0, 3, 5)),
        (
            "structure_block",
            LOADING.format(1, 2, "NONE", "NONE"),
            TURN,
            LOADING.format(2, -1, "COUNTERCLOCKWISE_90", "NONE"),
        ),
        (
            "structure_block",
            LOADING.format(1, 2, "CLOCKWISE_90", "NONE"),
            MIRROR,
            LOADING.format(-1, 2, "COUNTERCLOCKWISE_90", "FRONT_BACK"),
        ),
    ],
)
def test_positions_and_directions_move_with_their_block(tmp_path, state, tags, paste, expected):
    found = written(tmp_path, state, tags, 3955, 3955, **paste)
    assert found == entity(payloads.entity_type(state), expected)


def test_positions_outlast_a_trip_through_a_schematic(tmp_path):
    hive = ("beehive", "minecraft:beehive", "{flower_pos: [I; 3, 16, 1]}")
    world = World.open(flat_save(tmp_path / "save", blocks={A: hive}))
    world.export(tmp_path / "a.schem", box=(A, np.add(A, 1)))
    world.paste(World.open(tmp_path / "a.schem"), B)
    assert world.block_entities[B].data["flower_pos"].tolist() == [6, 16, 1]


def test_a_command_is_carried_with_a_warning(tmp_path):
    tags = '{Command: "setblock 1 2 3 air"}'
    with pytest.warns(LossWarning, match="command_block may name positions"):
        assert written(tmp_path, "command_block", tags, 3955, 3955) == entity("command_block", tags)


def test_a_job_site_that_becomes_another_block_loses_its_record(tmp_path):
    save = flat_save(tmp_path / "save", blocks={A: "lectern", B: "lectern"})
    record = '{{pos: [I; {}, {}, {}], type: "minecraft:librarian", free_tickets: 0}}'
    records = f"{record.format(*A)}, {record.format(*B)}"
    points = as_bytes(f'{{Sections: {{"1": {{Valid: 1b, Records: [{records}]}}}}}}')
    write_region(save / "poi", {(0, 0): points})
    world = World.open(save / "region")
    world.set_blocks([A, B], [world.id_of("composter"), world.id_of("lectern[facing=west]")])
    world.write_back(in_place=True)
    section = saves.minecraft_chunks(save / "poi")[0, 0]["Sections"]["1"]
    assert (section["Valid"], [tuple(each["pos"]) for each in section["Records"]]) == (0, [B])


def test_a_paste_from_a_plain_array_leaves_chests_their_items(chests):
    world = World.open(chests)
    ids = world.block_ids(A, np.add(B, 1))
    ids[1] = world.id_of("bricks")
    world.paste(World.from_array(ids, world.blocks, A, rules="minecraft"))
    assert world.write_back(in_place=True).overwritten == 0
    assert entities_in(chests)[A] == entity("chest", APPLES)


def test_contents_that_their_block_cannot_hold_are_a_loss(chests, tmp_path):
    world = World.open(chests)
    world.paste(one_block(tmp_path / "a.schem", "barrel", "minecraft:chest", COAL), (8, 16, 8))
    with pytest.raises(ValueError, match=r"contents of barrel at \(8, 16, 8\).*of a chest"):
        world.write_back(in_place=True)


def test_a_mods_entity_on_one_of_the_games_blocks_arrives(chests, tmp_path):
    world = World.open(chests)
    with pytest.warns(LossWarning, match="may name positions"):
        world.paste(one_block(tmp_path / "a.schem", "barrel", "mod:cask", "{Age: 7}"), (8, 16, 8))
    world.write_back(in_place=True)
    assert World.open(chests).block_entities[8, 16, 8][:2] == ("mod:cask", {"Age": 7})


@pytest.mark.parametrize("tags", ["{Pos: [I; 9, 9, 9]}", "{Id: 4}", "{Data: {Fuel: 3}}"])
def test_a_mods_tags_with_the_names_of_a_schematics(tmp_path, tags):
    world = World.open(flat_save(tmp_path / "save", blocks={A: ("mod:pump", "mod:pump", tags)}))
    if "Data" in tags:
        world.export(tmp_path / "a.schem", (A, np.add(A, 1)))
        (found,) = World.open(tmp_path / "a.schem").block_entities.values()
        assert found.data == {"Data": {"Fuel": 3}}
    else:
        with pytest.raises(ValueError, match="has its own use for the tag"):
            world.export(tmp_path / "a.schem")


def test_a_lock_of_an_odd_kind_is_a_loss_like_any_other(tmp_path):
    blocks = {A: ("chest", "minecraft:chest", "{Lock: [I; 1, 2]}")}
    old = flat_save(tmp_path / "old", version=3465, blocks=blocks)
    new = flat_save(tmp_path / "new", version=4440)
    world = World.open(new)
    world.paste(World.open(old, box=(A, np.add(A, 1))))
    with pytest.raises(ValueError, match="would lose the contents of chest"):
        world.write_back(in_place=True)


def test_a_store_tells_the_games_states_from_typos(tmp_path):
    world = World.open(flat_save(tmp_path / "save", blocks={A: ("newer_block", "chest", "{}")}))
    world.set_blocks(B, world.id_of("stoen"))
    world.save(tmp_path / "a.zarr")
    stored = World.open(tmp_path / "a.zarr")
    stored.export(tmp_path / "a.schem", (A, np.add(A, 1)))
    with pytest.raises(ValueError, match="stoen"):
        stored.export(tmp_path / "b.schem")
