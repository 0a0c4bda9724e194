"""Reads saved worlds plainly, from the formats' descriptions, with nbtlib and bson."""

import gzip
import io
import struct
import zlib

import bson
import lz4.block
import nbtlib
import numpy as np
import zstandard

from tests.reference.builds import state_text


def files_in(folder):
    """Returns every file's bytes, less the times of Minecraft's chunks, which follow the clock."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): _without_times(path) for path in paths}


def _without_times(path):
    data = path.read_bytes()
    is_region = path.suffix == ".mca" and len(data) >= 8192
    return data[:4096] + bytes(4096) + data[8192:] if is_region else data


def minecraft_times(folder):
    """Returns each stored chunk's timestamp."""
    times = {}
    for path in folder.glob("r.*.mca"):
        data, (x, z) = path.read_bytes(), map(int, path.name.split(".")[1:3])
        header = struct.unpack_from(">2048I", data) if data else (0,) * 2048
        for slot in filter(header.__getitem__, range(1024)):
            times[32 * x + slot % 32, 32 * z + slot // 32] = header[1024 + slot]
    return times


def minecraft_blobs(folder):
    """Returns each chunk's compression byte and stored bytes."""
    blobs = {}
    for path in folder.glob("r.*.mca"):
        data, (x, z) = path.read_bytes(), map(int, path.name.split(".")[1:3])
        assert len(data) % 4096 == 0
        for slot, entry in enumerate(struct.unpack_from(">1024I", data) if data else ()):
            if entry:
                sectors = data[(entry >> 8) * 4096 :][: (entry & 255) * 4096]
                length, kind = struct.unpack_from(">iB", sectors)
                place = (32 * x + slot % 32, 32 * z + slot // 32)
                external = folder / "c.{}.{}.mcc".format(*place)
                blobs[place] = (
                    kind,
                    external.read_bytes() if kind > 127 else sectors[5 : 4 + length],
                )
    return blobs


def minecraft_tags(blob):
    kind, stored = blob
    inflate = {1: gzip.decompress, 2: zlib.decompress, 3: bytes, 4: _lz4_blocks}[kind & 127]
    return nbtlib.File.parse(io.BytesIO(inflate(stored)))


def minecraft_chunks(folder):
    return {place: minecraft_tags(blob) for place, blob in minecraft_blobs(folder).items()}


def level_of(tags):
    return tags.get("Level", tags)


def sections_of(tags):
    level = level_of(tags)
    return {int(section["Y"]): section for section in level.get("sections", level.get("Sections"))}


def levels_of(nibbles):
    """Returns a light array as [x, y, z]."""
    pairs = np.asarray(nibbles).view(np.uint8)
    return np.stack([pairs & 15, pairs >> 4], axis=1).reshape(16, 16, 16).transpose(2, 0, 1)


def minecraft_light(tags, name, heights):
    sections = sections_of(tags)
    return np.concatenate([levels_of(sections[y][name]) for y in heights], axis=1)


def minecraft_states(tags, y):
    """Returns a section's states as [x, y, z] text. It holds the palette to the game's rules."""
    section, version = sections_of(tags).get(y, {}), tags["DataVersion"]
    holder = section.get("block_states", {})
    palette = [state_text(entry) for entry in holder.get("palette", section.get("Palette", []))]
    words = holder.get("data", section.get("BlockStates"))
    if words is None:
        assert len(palette) <= (version >= 2844)
        return np.full((16, 16, 16), palette[0] if palette else "minecraft:air", object)
    assert len(set(palette)) == len(palette)
    bits = max(4, (len(palette) - 1).bit_length())
    used = 64 // bits * bits if version >= 2529 else 64
    assert len(words) == -(-4096 * bits // used)
    number = sum((int(word) % (1 << used)) << used * place for place, word in enumerate(words))
    indices = [number >> bits * cell & (1 << bits) - 1 for cell in range(4096)]
    return np.array(palette, object)[indices].reshape(16, 16, 16).transpose(2, 0, 1)


def _lz4_blocks(stored):
    data, stream = b"", io.BytesIO(stored)
    while True:
        method, stored_size, size = struct.unpack("<8xBii4x", stream.read(21))
        if size == 0:
            return data
        block = stream.read(stored_size)
        data += block if method >> 4 == 1 else lz4.block.decompress(block, size)


def hytale_blobs(folder):
    """Returns each chunk's declared size and zstd frame."""
    blobs = {}
    for path in folder.glob("*.region.bin"):
        data, (x, z) = path.read_bytes(), map(int, path.name.split(".")[:2])
        assert struct.unpack_from(">20s3i", data) == (b"HytaleIndexedStorage", 1, 1024, 4096)
        for slot, segment in enumerate(struct.unpack_from(">1024i", data, 32)):
            if segment:
                start = 32 + 4096 * segment
                size, length = struct.unpack_from(">ii", data, start)
                blobs[32 * x + slot % 32, 32 * z + slot // 32] = size, data[start + 8 :][:length]
    return blobs


def hytale_bytes(folder):
    chunks = {}
    for place, (size, frame) in hytale_blobs(folder).items():
        chunks[place] = zstandard.decompress(frame, size)
        assert len(chunks[place]) == size
    return chunks


def split_hytale_chunk(data):
    """Returns the heights as [x, z], each section's two fields, and the BSON of all else.

    A field is its id, its counter and its tree or None.
    """
    document = bson.decode(data, bson.CodecOptions(datetime_conversion=3))
    holder = document["Components"]["BlockChunk"]
    stream = io.BytesIO(holder["Data"])
    flag, count = _take(stream, "<BH")
    values = _take(stream, f"<{count}h")
    packed = np.frombuffer(stream.read(*_take(stream, "<i")), np.uint8)
    places = np.unpackbits(packed, bitorder="little").reshape(1024, 10) @ (1 << np.arange(10))
    holder["Data"] = [flag, stream.read()]
    fields = []
    for section in document["Components"]["ChunkColumn"]["Sections"]:
        holder = section["Components"].get("Block")
        if holder:
            fields.append(_take_fields(holder))
    return np.take(values, places).reshape(32, 32).T, fields, bson.encode(document)


def expand_tree(tree):
    """Returns a field's light as [x, y, z]."""
    stream, cells = io.BytesIO(tree or bytes(17)), []

    def node(run):
        (mask,) = _take(stream, "B")
        for child in range(8):
            node(run // 8) if mask >> child & 1 else cells.extend(_take(stream, ">H") * run)

    node(4096)
    assert stream.read() == b""
    return np.reshape(cells, (32, 32, 32)).transpose(2, 0, 1)


def _take_fields(holder):
    stream = io.BytesIO(holder["Data"])
    stream.read(4)
    if _skip_palette(stream, None):
        stream.read(8 * _take(stream, ">HH")[1])
    _skip_palette(stream, 2)
    _skip_palette(stream, 1)
    holder["Data"], found = holder["Data"][: stream.tell()], []
    for _ in range(2):
        change_id, has_data = _take(stream, ">hB")
        found.append((change_id, stream.read(*_take(stream, ">i")) if has_data else None))
    counters = _take(stream, ">hh")
    assert stream.read() == b""
    return [(change_id, counters[kind], tree) for kind, (change_id, tree) in enumerate(found)]


def _skip_palette(stream, key_size):
    (kind,) = _take(stream, "B")
    for _ in range(_take(stream, ">H")[0] if kind else 0):
        stream.read(2 if kind == 3 else 1)
        stream.read((key_size or _take(stream, ">H")[0]) + 2)
    stream.read([0, 16384, 32768, 65536][kind])
    return kind


def _take(stream, layout):
    return struct.unpack(layout, stream.read(struct.calcsize(layout)))
