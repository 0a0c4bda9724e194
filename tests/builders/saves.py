"""Small saved worlds around the origin, so that four regions meet in them."""

import collections
import itertools
import json

import numpy as np

from tests.builders import hytale, minecraft
from tests.builders.worlds import BLOCKS, WATER, random_cells

MINECRAFT_STATES = np.array(
    [
        "air",
        "stone",
        "glass",
        "water",
        "oak_leaves",
        "oak_slab[type=top]",
        "torch",
        "magma_block",
        "sea_lantern",
    ]
)
MINECRAFT_CHUNKS = [at for at in itertools.product(range(-3, 3), repeat=2) if at != (2, 2)]
UNFINISHED = (-3, 0)

HYTALE_NAMES = np.array(["Empty", *(block.name for block in BLOCKS[1:])])
HYTALE_LOW = (-64, 0, -64)


def write_regions(game, folder, chunks, **options):
    by_region = collections.defaultdict(dict)
    for (x, z), data in chunks.items():
        place = (x % 32, z % 32) if game is hytale else (x, z)
        by_region[x >> 5, z >> 5][place] = data
    for region, own in by_region.items():
        game.write_region(folder, own, **({"region": region} if game is hytale else options))


def minecraft_chunks():
    """Clutter from y = 0 to 32 over a floor of stone, with stale light."""
    states = MINECRAFT_STATES[random_cells(1, (96, 32, 96))]
    chunks = {}
    for x, z in MINECRAFT_CHUNKS:
        column = states[16 * (x + 3) :, :, 16 * (z + 3) :][:16, :, :16]
        sections = [minecraft.section(-4, "stone")]
        sections += [minecraft.section(y, column[:, 16 * y :][:, :16], block=9) for y in (0, 1)]
        status = "minecraft:carvers" if (x, z) == UNFINISHED else "minecraft:full"
        chunks[x, z] = minecraft.chunk(x, z, sections, status=status)
    return chunks


def write_minecraft_world(folder):
    write_regions(minecraft, folder / "region", minecraft_chunks())
    (folder / "region" / "r.7.7.mca").touch()
    (folder / "level.dat").write_bytes(b"the level")
    (folder / "session.lock").write_bytes("\N{SNOWMAN}".encode())
    (folder / "datapacks").mkdir()
    minecraft.write_region(folder / "entities", {(0, 0): b"not a chunk of blocks"})
    return folder


def write_two_dimensions(folder):
    """An overworld that is 128 blocks high, and an End of 26.1, each of nine unlit chunks."""
    island = np.full((16, 16, 16), "air", "U20")
    island[2:, 3, 2:], island[15, 1, 8] = "stone", "torch"
    for name, count in (("region", 8), ("DIM1/region", 16)):
        sections = [minecraft.section(y, island if y == 2 else "air") for y in range(count)]
        places = itertools.product(range(3), repeat=2)
        chunks = {at: minecraft.chunk(*at, sections, 4790, lit=False, lowest=0) for at in places}
        minecraft.write_region(folder / name, chunks)
    return folder


def hytale_cells():
    """Ids into `BLOCKS`, from `HYTALE_LOW` on. The chunk (1, 1) is not stored."""
    cells = np.zeros((128, 320, 128), int)
    cells[:, 10:64] = random_cells(2, (128, 54, 128))
    cells[96:, :, 96:] = -1
    return cells


def write_hytale_world(folder):
    """The world has its block table in its folder."""
    cells, chunks = hytale_cells(), {}
    for x, z in itertools.product(range(-2, 2), repeat=2):
        sections = {y: hytale.section(change_id=y - 3, counter=y - 2) for y in range(2, 10)}
        for y in (0, 1):
            ids = cells[32 * (x + 2) :, 32 * y :, 32 * (z + 2) :][:32, :32, :32]
            names = HYTALE_NAMES[np.where(ids == WATER, 0, ids)]
            sections[y] = hytale.section(names, np.where(ids == WATER, "water", "Empty"))
        chunks[x, z] = hytale.chunk(sections, heights=-1)
    del chunks[1, 1]
    write_regions(hytale, folder / "chunks", chunks)
    rows = {block.name: {"opacity": block.opacity.name, "light": block.light} for block in BLOCKS}
    (folder / "table.json").write_text(json.dumps({"blocks": rows, "fluids": {"water": {}}}))
    return folder
