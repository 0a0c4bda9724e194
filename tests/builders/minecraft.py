"""Writes Minecraft regions from dense [x, y, z] arrays of state names, by way of nbtlib."""

import gzip
import io
import re
import struct
import zlib

import lz4.block
import numpy as np
from nbtlib import Byte, ByteArray, Compound, File, Int, List, LongArray, String, parse_nbt

MODERN = 3955


def palette_entry(state):
    name, _, listed = state.partition("[")
    entry = Compound(Name=String(name if ":" in name else f"minecraft:{name}"))
    if listed:
        entry["Properties"] = Compound(
            {k: String(v) for k, v in re.findall(r"(\w+)=(\w+)", listed)}
        )
    return entry


def pack_indices(indices, palette_size, padded):
    bits = max(4, (palette_size - 1).bit_length())
    per_group = 64 // bits if padded else len(indices)
    data = b""
    for start in range(0, len(indices), per_group):
        group = indices[start : start + per_group].tolist()
        number = sum(index << bits * place for place, index in enumerate(group))
        data += number.to_bytes(8 if padded else len(group) * bits // 8, "little")
    return LongArray(np.frombuffer(data, "<i8"))


def nibbles(levels):
    flat = np.broadcast_to(levels, (16, 16, 16)).transpose(1, 2, 0).ravel()
    return ByteArray((flat[0::2] | flat[1::2] << 4).astype(np.uint8).view(np.int8))


def section(y, states=None, sky=None, block=None, version=MODERN):
    tags = Compound(Y=Byte(y))
    if states is not None:
        flat = np.broadcast_to(states, (16, 16, 16)).transpose(1, 2, 0).ravel()
        names, indices = np.unique(flat, return_inverse=True)
        entries = List[Compound]([palette_entry(name) for name in names.tolist()])
        words = pack_indices(indices, len(names), padded=version >= 2529)
        if version < 2844:
            tags.update(Palette=entries, BlockStates=words)
        else:
            tags["block_states"] = Compound(
                {"palette": entries} | ({"data": words} if len(names) > 1 else {})
            )
    for key, levels in (("SkyLight", sky), ("BlockLight", block)):
        if levels is not None:
            tags[key] = nibbles(levels)
    return tags


def chunk(x, z, sections=(), version=MODERN, status="full", lit=True, lowest=-4, **tags):
    level = Compound(xPos=Int(x), zPos=Int(z), Status=String(status), isLightOn=Byte(lit))
    level.update(tags)
    if version < 2844:
        root = {"Level": Compound(level | {"Sections": List[Compound](sections)})}
    else:
        root = level | {"sections": List[Compound](sections), "yPos": Int(lowest)}
    buffer = io.BytesIO()
    File(root | {"DataVersion": Int(version)}).write(buffer)
    return buffer.getvalue()


def retrogen(target):
    return {"below_zero_retrogen": Compound(target_status=String(target))}


def numbered_chunk(x, z, codes):
    """A chunk of 1.12. `codes` is [x, y, z, 2]: each cell's block number and its data."""
    sections = []
    for y, cube in enumerate(np.split(codes, codes.shape[1] // 16, axis=1)):
        numbers = cube[..., 0].transpose(1, 2, 0).ravel().astype(np.uint8)
        tags = Compound(Y=Byte(y), Blocks=ByteArray(numbers.view(np.int8)))
        tags.update(Data=nibbles(cube[..., 1]), Add=nibbles(cube[..., 0] >> 8))
        sections.append(tags)
    level = Compound(xPos=Int(x), zPos=Int(z), Sections=List[Compound](sections))
    buffer = io.BytesIO()
    File({"Level": level, "DataVersion": Int(1343)}).write(buffer)
    return buffer.getvalue()


def write_dat(path, text):
    """Writes `level.dat` or a file like it, from the text form of NBT."""
    path.parent.mkdir(parents=True, exist_ok=True)
    File(parse_nbt(text)).save(path, gzipped=True)


def lz4_blocks(data):
    first, second = data[:100], data[100:]
    parts = [
        (0x10, first, first),
        (0x20, lz4.block.compress(second, store_size=False), second),
        (0x10, b"", b""),
    ]
    return b"".join(
        struct.pack("<8sBiii", b"LZ4Block", method, len(stored), len(plain), 0) + stored
        for method, stored, plain in parts
    )


COMPRESSORS = {1: gzip.compress, 2: zlib.compress, 3: bytes, 4: lz4_blocks}


def write_region(folder, chunks, compression=2, external=False):
    """`chunks` maps world chunk positions, all in one region, to their bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    index, body = [0] * 1024, b""
    for (x, z), data in chunks.items():
        stored = COMPRESSORS.get(compression, bytes)(data)
        if external:
            (folder / f"c.{x}.{z}.mcc").write_bytes(stored)
            stored = b""
        blob = struct.pack(">iB", len(stored) + 1, compression | 128 * external) + stored
        blob += b"\0" * (-len(blob) % 4096)
        index[z % 32 * 32 + x % 32] = (2 + len(body) // 4096) << 8 | min(len(blob) // 4096, 255)
        body += blob
    path = folder / f"r.{x >> 5}.{z >> 5}.mca"
    path.write_bytes(struct.pack(">1024I", *index) + bytes(4096) + body)
    return path
