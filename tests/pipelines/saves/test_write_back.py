"""Edits written into Minecraft saves, and read back with nbtlib."""

import io
import itertools
import os
import subprocess
import sys

import nbtlib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pipelines import Block, DamageWarning, World
from pipelines.formats.minecraft.spelling import parse_state
from tests.builders.minecraft import chunk, section, write_dat, write_region
from tests.reference import saves
from tests.reference.payloads import upgrade_state
from tests.reference.saves import files_in, level_of, minecraft_chunks, minecraft_states
from tests.reference.servers import vanilla_light

SAMPLES = [
    *("1.14.4", "1.16.5-village", "1.17.1-starlight", "1.18-ocean", "1.19.4", "1.20.6", "1.21.1"),
    *("1.21.11-unlit", "../minecraft-more/26.1-paper"),
]
COLOURS = ("red", "blue", "lime", "black", "white", "pink")
STATES = [
    f"{c}_{kind}" for c in COLOURS for kind in ("wool", "concrete", "stained_glass", "carpet")
]
STATES += ["air", "glowstone", "oak_slab[type=top]"]
OURS = {"sections", "Sections", "Heightmaps", "block_entities", "TileEntities", "isLightOn"}


def around(place):
    return {(place[0] + x, place[1] + z) for x, z in itertools.product((-1, 0, 1), repeat=2)}


def is_loaded(world):
    """Returns a flag for each chunk within the bounds."""
    (x0, _, z0), (x1, _, z1) = world.bounds
    return world.loaded((x0, 0, z0), (x1, 1, z1))[::16, 0, ::16]


def scatter(world, low, shape=(20, 20, 20)):
    ids = np.array([world.id_of(state) for state in STATES])
    world.load(np.random.default_rng(0).choice(ids, shape), low)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_save_of_each_version_gets_the_edits_and_their_light(data, tmp_path, name):
    path, out = (data / "minecraft" / name).resolve(), tmp_path / "out"
    regions = next(path.rglob("r.*.mca")).parent.relative_to(path)
    whole = World.open(path)
    finished = set(
        map(
            tuple,
            (np.argwhere(is_loaded(whole)) + np.floor_divide(whole.bounds.low[::2], 16)).tolist(),
        )
    )
    x, z = max(
        (at for at in sorted(finished) if around(at) <= finished),
        key=lambda at: sum(len(around(n) & finished) for n in around(at)),
    )
    top = whole.heights((16 * x, 0, 16 * z), (16 * x + 1, 1, 16 * z + 1)).item()
    low = (16 * x - 4, max(top - 5, 1), 16 * z - 4)
    world = World.open(path, box=(np.subtract(low, 2), np.add(low, 22)))
    for each in (world, whole):
        scatter(each, low)
    report = world.write_back(out)

    whole.relight()
    edited = set(itertools.product((x - 1, x), (z - 1, z)))
    lit = set().union(*map(around, edited)) & finished
    assert (report.edited, report.lit) == (4, len(lit))
    before, after = (saves.minecraft_blobs(folder / regions) for folder in (path, out))
    assert before.keys() == after.keys() and files_in(path).keys() == files_in(out).keys()
    assert {place for place in before if before[place] != after[place]} <= lit
    near = set().union(*map(around, lit)) & after.keys()
    chunks = {place: saves.minecraft_tags(after[place]) for place in near}
    (_, bottom, _), (_, ceiling, _) = whole.bounds
    for place in lit:
        former, tags = saves.minecraft_tags(before[place]), chunks[place]
        others = level_of(former).keys() - OURS - {"starlight.light_version"}
        assert all(level_of(former)[key].snbt() == level_of(tags)[key].snbt() for key in others)
        assert ("Heightmaps" in level_of(tags)) == (place not in edited)
        corner = np.array([16 * place[0], bottom, 16 * place[1]])
        if around(place) <= finished:
            sky, block = vanilla_light(chunks, place, range(bottom // 16, ceiling // 16), True)
            light = whole.light(corner, corner + np.array([16, ceiling - bottom, 16]))
            assert_array_equal([sky, block], [light >> 12, light & 15])
        for y in range(low[1] // 16, (low[1] + 19) // 16 + 1) if place in edited else ():
            corner[1] = 16 * y
            names = np.array(["air", *map(str, whole.blocks[1:])])[
                whole.block_ids(corner, corner + 16)
            ]
            pairs = set(zip(minecraft_states(tags, y).ravel(), names.ravel(), strict=True))
            assert all(
                parse_state(upgrade_state(a.replace("cave_air", "air"), tags["DataVersion"]))
                == parse_state(b)
                for a, b in pairs
            )
    again = World.open(out, box=world.bounds)
    names = [np.array(w.block_names)[w.block_ids(*world.bounds)] for w in (again, world)]
    assert_array_equal(*names)


def entity(x, y, z, name):
    return nbtlib.parse_nbt(f'{{id: "{name}", x: {x}, y: {y}, z: {z}, Items: ["gold"]}}')


def as_bytes(text):
    buffer = io.BytesIO()
    nbtlib.File(nbtlib.parse_nbt(text)).write(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(("version", "key"), [(2230, "TileEntities"), (3465, "block_entities")])
def test_block_entities_points_of_interest_and_spellings_follow(tmp_path, version, key):
    states = np.full((16, 16, 16), "cave_air", "U30")
    states[1:4, 0, 1] = "chest[facing=north]"
    ground = section(0, states, version=version)
    ground["biomes"] = nbtlib.parse_nbt('{palette: ["desert"]}')
    chests = nbtlib.List([entity(x, 0, 1, "chest") for x in (1, 2, 3)])
    save = tmp_path / "save"
    write_region(
        save / "region", {(0, 0): chunk(0, 0, [ground], version, lowest=0, **{key: chests})}
    )
    write_region(
        save / "poi", {(0, 0): as_bytes('{Sections: {"0": {Valid: 1b}, "1": {Valid: 1b}}}')}
    )
    write_dat(save / "level.dat", f"{{Data: {{DataVersion: {version}}}}}")
    world = World.open(save / "region")
    new = ["chest[facing=west]", "barrel", "stone", "short_grass", "stone_brick_wall[east=tall]"]
    world.set_blocks(
        [(1, 0, 1), (2, 0, 1), (3, 0, 1), (0, 80, 0), (1, 80, 0)], [*map(world.id_of, new)]
    )
    assert world.write_back(in_place=True).cells == 5

    (tags,) = minecraft_chunks(save / "region").values()
    assert [each.unpack() for each in level_of(tags)[key]] == [
        {"id": "chest", "x": 1, "y": 0, "z": 1, "Items": ["gold"]},
        {"id": "DUMMY", "x": 2, "y": 0, "z": 1, "keepPacked": 1},
    ]
    side = "true" if version < 2503 else "tall"
    assert minecraft_states(tags, 5)[:2, 0, 0].tolist() == [
        "minecraft:grass",
        f"minecraft:stone_brick_wall[east={side}]",
    ]
    assert minecraft_states(tags, 0)[0, 0, 0] == "minecraft:cave_air"
    assert ("biomes" in saves.sections_of(tags)[5]) == (version > 2844)
    points = minecraft_chunks(save / "poi")[0, 0]["Sections"].unpack()
    assert points == {"0": {"Valid": 0}, "1": {"Valid": 1}}
    written = files_in(save)
    world.write_back(in_place=True)
    assert files_in(save) == written


def touch_a_region(world, save):
    os.utime(save / "region" / "r.0.0.mca", (1, 1))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (
            lambda world, _: world.fill((-48, 0, 0), (-47, 1, 1), "stone"),
            r"\(-48, 0, 0\) lies outside the save's fin",
        ),
        (lambda world, _: world.fill((900, 0, 0), (901, 1, 1), 0), "visit the place"),
        (lambda world, _: world.fill((0, 319, 0), (1, 321, 1), "stone"), "height of -64 to 319"),
        (lambda world, _: world.fill((0, 0, 0), (1, 1, 1), Block("lamp")), "the game has no lamp"),
        (
            lambda world, _: world.fill((0, 0, 0), (1, 1, 1), "resin_block"),
            "older than resin_block",
        ),
        (touch_a_region, "r.0.0.mca: it has changed since the world was opened"),
    ],
)
def test_what_cannot_be_written_is_refused_before_anything_is(own_world, tmp_path, spoil, words):
    write_dat(own_world / "level.dat", "{Data: {DataVersion: 3955}}")
    world = World.open(own_world, box=((-20, -64, -20), (20, 320, 20)))
    scatter(world, (-10, 0, -10))
    spoil(world, own_world)
    before = files_in(tmp_path)
    for destination in ({"out": tmp_path / "out"}, {"in_place": True}):
        with pytest.raises(ValueError, match=words):
            world.write_back(**destination)
    assert files_in(tmp_path) == before and not (tmp_path / "out").exists()


@pytest.mark.filterwarnings("ignore::pipelines.UnknownBlocksWarning")
def test_other_sources_and_destinations_are_refused(own_world, hytale_world, tmp_path):
    with pytest.raises(ValueError, match=r"`export` it as a \.schem or a \.prefab\.json"):
        World.open(hytale_world).write_back(tmp_path / "out")
    with pytest.raises(ValueError, match="not from such a save"):
        World.from_array([[[0]]], ["air"]).write_back(tmp_path / "out")
    world = World.open(own_world)
    with pytest.raises(ValueError, match="either out"):
        world.write_back()
    with pytest.raises(ValueError, match="inside one another"):
        world.write_back(own_world / "copy")
    world.fill((0, 0, 0), (1, 1, 1), "mod:lamp")
    with pytest.raises(ValueError, match="no definition for mod:lamp"):
        world.write_back(tmp_path / "out")
    assert world.write_back(tmp_path / "out", allow_unknown=True).cells == 1
    with pytest.raises(FileExistsError):
        world.write_back(tmp_path / "out", allow_unknown=True)


def test_a_running_game_keeps_it_out(own_world):
    hold = "import fcntl, sys; fcntl.lockf(f := open(sys.argv[1], 'w'), 2); print(); input()"
    command = [sys.executable, "-uc", hold, own_world / "session.lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as game:
        game.stdout.readline()
        with pytest.raises(BlockingIOError, match="close the game first"):
            World.open(own_world).write_back(in_place=True)
        game.communicate(b"\n")


def test_damage_far_from_the_edits_is_carried_over(own_world):
    path = own_world / "region" / "r.-1.-1.mca"
    path.write_bytes(b"\0\xff\0\1" + path.read_bytes()[4:])
    world = World.open(own_world, box=((-9, 0, -9), (0, 9, 0)))
    world.fill((-2, 1, -2), (-1, 2, -1), "gold_block")
    with pytest.warns(DamageWarning, match=r"chunk \(-32, -32\).*carried over"):
        assert world.write_back(in_place=True).cells == 1
    assert path.read_bytes()[:4] == b"\0\xff\0\1"
