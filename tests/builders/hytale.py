"""Writes Hytale regions from dense [x, y, z] arrays."""

import json
import struct

import bson
import numpy as np
import zstandard

SECTION = (32, 32, 32)


def text(name):
    return struct.pack(">H", len(name.encode())) + name.encode()


def stored_order(cells):
    return np.asarray(cells).transpose(1, 2, 0).ravel()


def palette(cells, write_key, default, kind=None):
    keys, ids = np.unique(stored_order(np.broadcast_to(cells, SECTION)), return_inverse=True)
    if keys.tolist() == [default]:
        return b"\0"
    kind = kind or (1 if len(keys) <= 15 else 2 if len(keys) <= 255 else 3)
    counts, ids = np.bincount(ids), len(keys) - ids  # in no useful order, and without id 0
    entries = b"".join(
        struct.pack(">H" if kind == 3 else "B", len(keys) - place)
        + write_key(key)
        + struct.pack(">H", counts[place])
        for place, key in enumerate(keys.tolist())
    )
    values = ids[0::2] << 4 | ids[1::2] if kind == 1 else ids
    packed = values.astype(">u2" if kind == 3 else "u1").tobytes()
    return struct.pack(">BH", kind, len(keys)) + entries + packed


def light_tree(values):
    runs = np.split(values, 8)
    mixed = [len(set(run.tolist())) > 1 for run in runs]
    children = (
        light_tree(run) if is_mixed else struct.pack(">H", run[0])
        for run, is_mixed in zip(runs, mixed, strict=True)
    )
    return np.packbits(mixed, bitorder="little").tobytes() + b"".join(children)


def light_field(light, change_id):
    if light is None:
        return struct.pack(">hB", change_id, 0)
    tree = light if isinstance(light, bytes) else light_tree(stored_order(light))
    return struct.pack(">hBi", change_id, 1, len(tree)) + tree


def section(
    names="Empty",
    fluids="Empty",
    rotation=0,
    filler=0,
    local=None,
    light=None,
    change_id=0,
    counter=0,
    kind=None,
    version=6,
    migration=11,
):
    blocks = palette(names, text, "Empty", kind)
    data = struct.pack(">i", migration) + blocks
    if blocks != b"\0":
        data += struct.pack(">HHQ", 1, 1, 4)
    data += palette(filler, struct.Struct(">H").pack, 0)
    data += palette(rotation, struct.Struct("B").pack, 0)
    data += light_field(local, change_id) + light_field(light, change_id)
    data += struct.pack(">hh", counter, counter)
    fluid = palette(fluids, text, "Empty") + b"\0"
    return {"Components": {"Block": {"Version": version, "Data": data}, "Fluid": {"Data": fluid}}}


def chunk(sections=(), heights=0):
    values, places = np.unique(np.broadcast_to(heights, (32, 32)).T, return_inverse=True)
    packed = sum(int(place) << 10 * column for column, place in enumerate(places.ravel()))
    heightmap = struct.pack("<BH", 0, len(values)) + values.astype("<i2").tobytes()
    heightmap += struct.pack("<i", 1280) + packed.to_bytes(1280, "little")
    column = [dict(sections).get(y, {"Components": {}}) for y in range(10)]
    components = {
        "BlockChunk": {"Version": 3, "Data": heightmap},
        "ChunkColumn": {"Sections": column},
    }
    return bson.encode({"Components": components})


def write_region(folder, chunks, region=(0, 0), version=1, declared_size=None):
    """`chunks` maps a position within the region to its bytes."""
    index, body = [0] * 1024, b""
    for (x, z), data in chunks.items():
        body += b"\0" * (-len(body) % 4096)
        index[z * 32 + x] = len(body) // 4096 + 1
        frame = zstandard.compress(data)
        body += struct.pack(">ii", declared_size or len(data), len(frame)) + frame
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{region[0]}.{region[1]}.region.bin"
    header = b"HytaleIndexedStorage" + struct.pack(">1027i", version, 1024, 4096, *index)
    path.write_bytes(header + body)
    return path


def write_pack(folder, assets):
    """Takes trees or texts by their paths below `Server/Item`."""
    for name, asset in assets.items():
        path = folder / "Server" / "Item" / f"{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(asset if isinstance(asset, str) else json.dumps(asset), encoding="utf-8")
    return folder
