"""Small saves and schematics with block entities, written from the text form of NBT."""

import nbtlib
import numpy as np

from pipelines import World
from tests.builders import minecraft, schematics
from tests.reference import payloads, saves

APPLES = '{Items: [{Slot: 0b, id: "minecraft:apple", count: 5}]}'
COAL = '{Items: [{Slot: 1b, id: "minecraft:coal", count: 9}]}'


def flat_save(folder, version=minecraft.MODERN, blocks=(), game=None, width=1, **tags):
    """Writes chunks in a row along x, with stone up to y = 15, and from 1.18 on below 0 too.

    `blocks` maps a cell above that to a state, or to a state, a type and the text of its tags.
    """
    states = np.full((16 * width, 16, 16), "air", "U90")
    entries = [nbtlib.List[nbtlib.Compound]() for _ in range(width)]
    for (x, y, z), given in dict(blocks).items():
        states[x, y - 16, z], *entity = [given] if isinstance(given, str) else given
        if entity:
            position = schematics.vector((x, y, z))
            own = nbtlib.parse_nbt(entity[1]) | position | {"id": nbtlib.String(entity[0])}
            entries[x // 16].append(own)
    key, lowest = ("block_entities", -4) if version >= 2844 else ("TileEntities", 0)
    chunks = {}
    for x in range(width):
        ground = [minecraft.section(y, "stone", version=version) for y in range(lowest, 1)]
        above = [states[16 * x :][:16], *["air"] * (18 if lowest else 0)]
        ground += [minecraft.section(y, each, version=version) for y, each in enumerate(above, 1)]
        chunks[x, 0] = minecraft.chunk(x, 0, ground, version, **{key: entries[x]}, **tags)
    minecraft.write_region(folder / "region", chunks)
    if game:
        minecraft.write_dat(folder / "level.dat", f"{{Data: {{DataVersion: {game}}}}}")
    return folder


def one_block(path, state, kind=None, tags="{}", version=minecraft.MODERN):
    """Returns the world of a schematic with one block, and perhaps its entity."""
    root = schematics.sponge(np.full((1, 1, 1), state)) | {"DataVersion": nbtlib.Int(version)}
    if kind:
        frame = {"Id": nbtlib.String(kind), "Pos": nbtlib.IntArray([0, 0, 0])}
        root["BlockEntities"] = nbtlib.List([nbtlib.Compound(nbtlib.parse_nbt(tags) | frame)])
    path.write_bytes(schematics.file(root))
    return World.open(path)


def entities_in(save):
    """Returns each block entity's type and typed tags, by its cell."""
    chunks = saves.minecraft_chunks(save / "region").values()
    found = (pair for tags in chunks for pair in payloads.chunk_payloads(tags).items())
    return {cell: (payload.type, payloads.typed(payload.tags)) for cell, payload in found}


def entity(kind, tags="{}"):
    """Returns what `entities_in` gives for an entity."""
    return kind, payloads.typed(dict(nbtlib.parse_nbt(tags)))


def states_in(save, y=1):
    """Returns a section of the first chunk, as [x, y, z] text."""
    return saves.minecraft_states(saves.minecraft_chunks(save / "region")[0, 0], y)
