"""Whatever a file holds, each reader soon gives an answer or a clear error, in little memory.

`VOXJAX_MUTANTS=5000` runs that many mutants of each kind of file.
"""

import contextlib
import gzip
import json
import os
import random
import shutil
import signal
import struct
import tracemalloc
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from nbtlib import ByteArray, parse_nbt

from pipelines import Arena, FormatError, InteractionAssets, World
from pipelines.combat.interactions.assets import EXAMPLE_PACK
from pipelines.formats import whole
from pipelines.formats.rays.opening import open_rays
from tests.builders import hytale, minecraft, prefabs, schematics, shell, vox
from tests.builders.mutants import damage_bytes, damage_json, damage_nbt
from tests.builders.prefabs import entry
from tests.builders.schematics import litematic, region, sponge
from tests.pipelines.formats.test_hytale_assets import ASSETS
from tests.pipelines.formats.test_mutations import hytale_chunk, minecraft_chunk

pytestmark = pytest.mark.filterwarnings(
    "ignore::pipelines.UnknownBlocksWarning",
    "ignore::pipelines.AssetWarning",
    "ignore::pipelines.DamageWarning",
)

MUTANTS = int(os.environ.get("VOXJAX_MUTANTS", 0))
MIB = 1 << 20
STATES = schematics.sample_states()
CODES = np.array([[[(64, 1)], [(64, 8)]], [[(1, 2)], [(300, 0)]]])
RAYS = np.array([(2.5, 10, 2.5, 0, -2, 0, 30), (0.5, 4.5, 8.25, 1, 0, 0, 20)])
DAMAGES = {".json": damage_json, ".babylon": damage_json, ".nbt": damage_nbt}


@contextlib.contextmanager
def capped(most_bytes=64 * MIB):
    """The time is the processor's, so that a busy machine does not matter."""
    former = signal.signal(signal.SIGPROF, lambda *_: pytest.fail("it hangs"))
    signal.setitimer(signal.ITIMER_PROF, 20)
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most_bytes
    finally:
        tracemalloc.stop()
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, former)


def written(path, content):
    path.write_bytes(content)
    return path


def use_world(path, blocks=None):
    world = World.open(path, blocks)
    low = np.array(world.bounds.low)
    assert world.block_ids(low, low + 40).max() < len(world.blocks)
    assert world.light(low, low + 40).shape == (40, 40, 40)
    assert world.raycast(low + 0.5, (1, 1, 1)).block < len(world.blocks)


def use_rays(path):
    for batch in open_rays(path):
        assert batch.origins.shape == batch.directions.shape == (len(batch.rows), 3)


# Each of these writes sound files into a folder, and returns a function that uses them. Those
# that pack their files only then let the damage get past the container's checksum.


def one_file(name, make):
    def case(folder):
        path = written(folder / name, make())
        return lambda: use_world(path)

    return case


def gzipped(name, root):
    def case(folder):
        plain, path = written(folder / "plain.nbt", schematics.nbt(root)), folder.parent / name
        return lambda: use_world(written(path, gzip.compress(plain.read_bytes())))

    return case


def chunk_of(game, name, make):
    def case(folder):
        plain = written(folder / name, make())
        return lambda: use_world(game.write_region(folder.parent, {(0, 0): plain.read_bytes()}))

    return case


def region_of(game, make, **options):
    def case(folder):
        path = game.write_region(folder, {(0, 0): make()}, **options)
        return lambda: use_world(path)

    return case


def numbered_chunk():
    return minecraft.numbered_chunk(0, 0, np.pad(CODES, [(0, 14), (0, 14), (0, 15), (0, 0)]))


def save_with_a_pack(folder):
    save, name = folder.parent / "save", "data/pack/dimension_type/low.json"
    minecraft.write_region(save / "region", {(0, 0): minecraft_chunk()})
    entry = '{type: "pack:low", generator: {type: "flat"}}'
    level = f"""{{Data: {{DataVersion: 3955, DataPacks: {{Enabled: ["file/pack.zip"]}},
        WorldGenSettings: {{dimensions: {{"minecraft:overworld": {entry}}}}}}}}}"""
    plain = written(folder / "level.nbt", schematics.nbt(parse_nbt(level)))
    with zipfile.ZipFile(folder / "pack.zip", "w") as archive:
        archive.writestr(name, '{"min_y": -16, "height": 64, "has_skylight": false}')
    (save / "datapacks").mkdir()
    (save / "datapacks" / "pack.zip").symlink_to(folder / "pack.zip")

    def use():
        written(save / "level.dat", gzip.compress(plain.read_bytes()))
        use_world(save)

    return use


def shell_map(folder):
    names = "t.fence.aabb", "t.crates.obb", "t.rungs.ladder", "t.ramp.wedge"
    cells = {name: [(x, 0, 0, 1, 2, 3)] for x, name in enumerate(names)}
    meshes = shell.models()["meshes"]
    used = [m for m in meshes if {m["name"], m.get("parentId")} & {*names, "post", "lower"}]
    paths = shell.write(folder, shell.shell_map((4, 1, 1), cells), {"meshes": used})
    return lambda: use_world(*paths)


def block_assets(zipped):
    def case(folder):
        box = {"Min": {"X": 0, "Y": 0, "Z": 0}, "Max": {"X": 1, "Y": 0.5, "Z": 2}}
        bed = {"BlockType": {"HitboxType": "Low", "Material": "Solid"}}
        assets = ASSETS | {"Items/Bed": bed, "Block/Hitboxes/Low": {"Boxes": [box]}}
        pack = hytale.write_pack((folder.parent if zipped else folder) / "pack", assets)
        source = shutil.make_archive(folder / "pack", "zip", pack) if zipped else pack
        names = "Bed", "Candle", "Lantern_Blue", "Lantern_Built", "*Lantern_State_Definitions_Off"
        blocks = [entry((x, 0, 0), name) for x, name in enumerate(names)]
        content = prefabs.json_file(blocks, [entry((0, 0, 0), "Lava")])
        path = written(folder.parent / "hut.prefab.json", content)
        return lambda: use_world(path, source)

    return case


def block_table(folder):
    row = {"opacity": "Cutout", "light": [1, 2, 3], "colour": [4, 5, 6]}
    tree = {"blocks": {"oak_slab[type=top]": row}, "fluids": {"Lava": row}}
    table = written(folder / "table.json", json.dumps(tree).encode())
    path = written(folder.parent / "house.schem", schematics.file(sponge(STATES)))
    return lambda: use_world(path, table)


def store(folder):
    ids = np.arange(8).reshape(2, 2, 2) % 3
    world = World.from_array(ids, ["air", "oak_slab[type=top]", "torch"], rules="minecraft")
    world.relight()
    world.save(folder / "store")
    return lambda: use_world(folder / "store")


def interactions(folder):
    pack = shutil.copytree(EXAMPLE_PACK, folder / "pack")

    def use():
        assets = InteractionAssets(pack)
        for name in assets.weapons():
            fighter = Arena(None, assets).spawn((0, 0, 0), item=name)
            fighter.arena.spawn((0, 0, -1.5))
            fighter.press("Secondary" if name == "Buckler" else "Primary", hold=0.4)
            fighter.arena.run(0.7)

    return use


def ray_table(folder):
    rows = ["ox,oy,oz,dx,dy,dz,max_distance", '2.5,10,"2.5",0,-2,0,', "0.5,4.5,8.25,1,0,0,20"]
    path = written(folder / "rays.csv", "\r\n".join(rows).encode())
    return lambda: use_rays(path)


def ray_array(array):
    def case(folder):
        np.save(folder / "rays.npy", array)
        return lambda: use_rays(folder / "rays.npy")

    return case


def ray_archive(folder):
    np.savez_compressed(folder / "rays.npz", origins=RAYS[:, :3], directions=RAYS[:, 3:6])
    return lambda: use_rays(folder / "rays.npz")


def ray_archive_members(folder):
    arrays = {"origins": RAYS[:, :3], "directions": RAYS[0, 3:6], "max_distance": RAYS[:, 6]}
    for name, array in arrays.items():
        np.save(folder / name, array)

    def use():
        with zipfile.ZipFile(folder.parent / "rays.npz", "w") as archive:
            for path in sorted(folder.iterdir()):
                archive.writestr(path.name, path.read_bytes())
        use_rays(folder.parent / "rays.npz")

    return use


TWO_REGIONS = litematic(region(STATES), region(STATES[:1], (-3, 1, 0), (True, False, True)))
RECORDS = np.rec.fromarrays(RAYS.T[:6], names="ox,oy,oz,dx,dy,dz")
CASES = {
    "vox": (one_file("art.vox", vox.sample), 50),
    "schem 2": (gzipped("house.schem", sponge(STATES)), 30),
    "schem 3": (gzipped("house.schem", sponge(STATES, 3, stride=100)), 30),
    "litematic": (gzipped("house.litematic", TWO_REGIONS), 30),
    "mcedit": (gzipped("house.schematic", schematics.mcedit(CODES[..., 0], CODES[..., 1])), 30),
    "structure": (gzipped("house.nbt", schematics.structure(STATES)), 40),
    "shipwreck": (gzipped("house.nbt", schematics.structure(STATES[:1, :1], variants=2)), 40),
    "chunk of 1.12": (chunk_of(minecraft, "plain.nbt", numbered_chunk), 25),
    "level and data pack": (save_with_a_pack, 80),
    "gzip": (one_file("house.schem", lambda: schematics.file(sponge(STATES))), 30),
    "prefab": (one_file("hut.prefab.json", lambda: prefabs.json_file(*prefabs.sample())), 30),
    "lpf": (one_file("hut.lpf", lambda: prefabs.lpf(*prefabs.sample())), 50),
    "hytale chunk": (chunk_of(hytale, "plain.bson", hytale_chunk), 15),
    "hytale region": (region_of(hytale, hytale_chunk), 15),
    "minecraft chunk": (chunk_of(minecraft, "plain.nbt", minecraft_chunk), 15),
    "minecraft region": (region_of(minecraft, minecraft_chunk, compression=4), 15),
    "shell": (shell_map, 15),
    "block assets": (block_assets(zipped=False), 15),
    "zipped assets": (block_assets(zipped=True), 15),
    "table": (block_table, 20),
    "store": (store, 60),
    "interactions": (interactions, 20),
    "csv": (ray_table, 50),
    "npy": (ray_array(np.asfortranarray(RAYS)), 50),
    "npy records": (ray_array(RECORDS), 50),
    "npz": (ray_archive, 50),
    "npz members": (ray_archive_members, 50),
}


@pytest.mark.parametrize("kind", CASES)
def test_mutants(tmp_path, monkeypatch, kind):
    # Within the real limits a valid world may take a GiB, which would hide any waste.
    monkeypatch.setattr(whole, "MOST_MIXED_SECTIONS", 64)
    monkeypatch.setattr(whole, "MOST_SECTIONS_AT_ONCE", 4096)
    (case, count), folder, refused = CASES[kind], tmp_path / "sound", 0
    folder.mkdir()
    use = case(folder)
    use()
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    for seed in range(MUTANTS or count):
        chance = random.Random(seed)
        path = chance.choice(files)
        sound = path.read_bytes()
        path.write_bytes(DAMAGES.get(path.suffix, damage_bytes)(sound, chance))
        try:
            with capped():
                refused += is_refused(use, naming=tmp_path)
        except BaseException as error:
            error.add_note(f"the seed {seed}, in {path}")
            raise
        path.write_bytes(sound)
    assert refused > 0


def is_refused(use, naming):
    try:
        use()
    except FormatError as error:
        assert str(naming) in str(error)
        return True
    return False


DOT, LARGEST = vox.model([[[1]]]), 2**31 - 1


def doubling(levels):
    """Each group holds the next one twice."""
    groups = [vox.group(level, level + 1, level + 1) for level in range(levels)]
    return vox.file(DOT, *groups, vox.shape(levels, 0))


def far_apart(*cell):
    return prefabs.lpf([entry((0, 0, 0), "Rock"), entry(cell, "Rock")])


def sponge_file(**tags):
    return schematics.file(sponge(STATES) | tags)


def sized_litematic(*size):
    huge = region(STATES)
    huge["Size"] = schematics.vector(size)
    return schematics.file(litematic(huge))


def sized_map(*size):
    return json.dumps(shell.shell_map(size, {})).encode()


def nested_lists(depth):
    return gzip.compress(b"\x09\0\0" + b"\x09\0\0\0\1" * depth)


HOSTILE = {
    "a cycle": (
        "vox",
        lambda: vox.file(DOT, vox.transform(0, 1), vox.group(1, 2), vox.transform(2, 1)),
        "a cycle: 1 -> 2 -> 1",
    ),
    "its own child": ("vox", lambda: vox.file(DOT, vox.group(0, 0)), "a cycle: 0 -> 0"),
    "a doubling scene": ("vox", lambda: doubling(100), "unfolds to"),
    "a deep scene": ("vox", lambda: doubling(2000), "nodes deep"),
    "a huge model": ("vox", lambda: vox.file(vox.listed_model([LARGEST] * 3, [])), "at most 256"),
    "many voxels": (
        "vox",
        lambda: vox.file(DOT[:24], vox.chunk(b"XYZI", vox.ints(LARGEST))),
        "cut short",
    ),
    "a huge sponge": (
        "schem",
        lambda: sponge_file(**schematics.sponge_size([65_535] * 3)),
        "over 262,144 sections",
    ),
    "a large sponge": (
        "schem",
        lambda: sponge_file(**schematics.sponge_size([1024] * 3)),
        "over the limit",
    ),
    "surplus cells": (
        "schem",
        lambda: sponge_file(BlockData=ByteArray(np.zeros(12 * MIB, np.int8))),
        "more cells than",
    ),
    "a huge region": ("litematic", lambda: sized_litematic(*[-LARGEST] * 3), "blocks from 0"),
    "a region with no cells": ("litematic", lambda: sized_litematic(640, 640, 640), "words"),
    "deep lists": ("litematic", lambda: nested_lists(10_000), "nested too deeply"),
    "a long list": ("schem", lambda: gzip.compress(b"\x09\0\0\x0a\x7f\0\0\0"), "lists more than"),
    "a huge prefab": ("lpf", lambda: far_apart(30_000, 30_000, 30_000), "over 262,144 sections"),
    "a flat prefab": ("lpf", lambda: far_apart(16_000, 0, 16_000), "more than 16,384 sections"),
    "many names": ("lpf", lambda: far_apart(1, 1, 1)[:12] + struct.pack(">i", -1), "cut short"),
    "deep brackets": ("prefab.json", lambda: b"[" * 100_000, "not valid JSON"),
    "an endless string": ("prefab.json", lambda: b'{"' + b'\\"' * 300_000, "not valid JSON"),
    "a huge map": ("json", lambda: sized_map(10**6, 10**6, 10**6), "over 262,144 sections"),
    "a flat map": ("json", lambda: sized_map(16_000, 1, 16_000), "more than 16,384 sections"),
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_a_small_file_that_asks_for_much_is_refused(tmp_path, kind):
    suffix, make, message = HOSTILE[kind]
    path = written(tmp_path / f"small.{suffix}", make())
    with capped(), pytest.raises(FormatError, match=rf"small\.{suffix}: .*{message}"):
        World.open(path)


def test_a_gzip_bomb_is_not_inflated_whole(tmp_path):
    packer = zlib.compressobj(wbits=31)
    start, more = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    path = written(tmp_path / "bomb.schem", start + more * 8192)
    with capped(640 * MIB), pytest.raises(FormatError, match="past the limit of 256 MiB"):
        World.open(path)


@pytest.mark.parametrize(
    "numbers",
    [{28: 1 << 20, 32: LARGEST}, {4132: LARGEST}],
    ids=["the segment's size and a chunk's segment", "a chunk's size"],
)
def test_a_region_that_points_far_beyond_its_end(tmp_path, numbers):
    path = hytale.write_region(tmp_path, {(0, 0): hytale.chunk()})
    content = bytearray(path.read_bytes())
    for place, number in numbers.items():
        struct.pack_into(">i", content, place, number)
    with capped(16 * MIB), pytest.raises(FormatError, match="cut short"):
        World.open(written(path, content))


def test_an_asset_archive_that_points_before_its_start(tmp_path):
    pack = hytale.write_pack(tmp_path / "pack", {"Items/Rock": {"BlockType": {}}})
    archive = Path(shutil.make_archive(pack, "zip", pack))
    content = bytearray(archive.read_bytes())
    struct.pack_into("<I", content, -6, LARGEST)  # where its directory starts
    with pytest.raises(FormatError, match=r"pack\.zip: .*Rock\.json: it cannot be unpacked"):
        World.open(written(tmp_path / "hut.lpf", far_apart(1, 1, 1)), written(archive, content))
