"""Writes Hytale prefabs, as JSON and as the server's binary cache, from the same entries."""

import itertools
import json
import struct

EMPTY_BSON = b"\5\0\0\0\0"


def entry(cell, name, **keys):
    """A block may have `rotation`, `filler`, `support` and `components`; a fluid has `level`."""
    return dict(zip("xyz", cell, strict=True)) | {"name": name} | keys


def filler(x, y, z):
    return x & 31 | (z & 31) << 5 | (y & 31) << 10


def tree(blocks, fluids=(), anchor=(0, 0, 0), migration=8):
    """Takes positions from the anchor, as `lpf` does."""

    def moved(each):
        return each | {axis: each[axis] + by for axis, by in zip("xyz", anchor, strict=True)}

    return (
        {"version": 8, "blockIdVersion": migration}
        | dict(zip(("anchorX", "anchorY", "anchorZ"), anchor, strict=True))
        | {"blocks": list(map(moved, blocks))}
        | ({"fluids": list(map(moved, fluids))} if fluids else {})
    )


def json_file(*parts, **options):
    return json.dumps(tree(*parts, **options), indent=1).encode()


def sized(data):
    return struct.pack(">H", len(data)) + data


def name_table(ids):
    rows = [struct.pack(">i", number) + sized(name.encode()) for name, number in ids.items()]
    return struct.pack(">i", len(ids)) + b"".join(rows)


def lpf_entry(y, block, fluid, block_ids, fluid_ids):
    chance, _, name = block["name"].rpartition("%")
    parts = {}
    if chance:
        parts[1] = struct.pack(">f", float(chance) / 100)
    if "components" in block:
        parts[2] = sized(EMPTY_BSON)
    for flag, key, layout in (8, "support", ">B"), (16, "filler", ">H"), (32, "rotation", ">B"):
        if key in block:
            parts[flag] = struct.pack(layout, block[key])
    if fluid:
        parts[4] = struct.pack(">iB", fluid_ids[fluid["name"]], fluid["level"])
    return struct.pack(">hiB", y, block_ids[name], sum(parts)) + b"".join(parts.values())


def lpf(blocks, fluids=(), anchor=(0, 0, 0), migration=8, version=21):
    """Each column also has an entity."""
    block_at, fluid_at = ({(e["x"], e["z"], e["y"]): e for e in each} for each in (blocks, fluids))
    block_at = {cell: {"name": "Empty"} for cell in fluid_at} | block_at
    names = sorted({each["name"].rpartition("%")[2] for each in block_at.values()})
    block_ids = {name: 700 - 3 * at for at, name in enumerate(names)}
    fluid_ids = {name: 2 + at for at, name in enumerate(sorted({e["name"] for e in fluids}))}
    columns = []
    for (x, z), cells in itertools.groupby(sorted(block_at), lambda cell: cell[:2]):
        rows = [lpf_entry(c[2], block_at[c], fluid_at.get(c), block_ids, fluid_ids) for c in cells]
        entities = struct.pack(">H", 1) + sized(EMPTY_BSON)
        columns.append(struct.pack(">hhi", x, z, len(rows)) + b"".join(rows) + entities)
    packed = anchor[0] % 2**27 | anchor[2] % 2**27 << 27 | anchor[1] % 2**10 << 54
    head = struct.pack(">HhQ", version, migration, packed)
    tables = name_table(block_ids) + name_table(fluid_ids)
    return head + tables + struct.pack(">i", len(columns)) + b"".join(columns)


def sample():
    """The blocks and fluids of a prefab with a little of everything."""
    blocks = [
        entry((0, 0, 0), "Rock"),
        entry((-1, 2, 3), "Bed", rotation=1, support=3, components={}),
        entry((-1, 2, 2), "Bed", rotation=1, filler=filler(0, 0, -1)),
        entry((1, 0, 0), "75%Lamp"),
        entry((1, 1, 0), "Empty"),
    ]
    return blocks, [entry((1, 1, 0), "Water", level=1)]
