"""Writes Sponge and Litematica schematics from dense [x, y, z] arrays of state names."""

import gzip
import io

import numpy as np
from nbtlib import ByteArray, Compound, File, Int, List, LongArray, Short, String

from tests.builders.minecraft import MODERN, palette_entry


def numbered(states):
    """Returns the palette, air first, and the cells' indices in the files' order."""
    flat = np.asarray(states).transpose(1, 2, 0).ravel().tolist()
    index_of = {name: index for index, name in enumerate(dict.fromkeys(["air", *flat]))}
    return list(index_of), [index_of[name] for name in flat]


def varints(numbers):
    data = bytearray()
    for number in numbers:
        while number > 127:
            data.append(number & 127 | 128)
            number >>= 7
        data.append(number)
    return ByteArray(np.frombuffer(data, np.int8))


def sponge_size(size):
    """The sizes are unsigned, but the tags are not."""
    signed = np.array(size, np.uint16).view(np.int16).tolist()
    return dict(zip(("Width", "Height", "Length"), map(Short, signed), strict=True))


def sponge(states, version=2, stride=1):
    """`stride` spreads the palette's indices out."""
    names, indices = numbered(states)
    palette = Compound()
    for index, name in reversed(list(enumerate(names))):
        palette[name if ":" in name else f"minecraft:{name}"] = Int(index * stride)
    data = varints(index * stride for index in indices)
    root = sponge_size(np.shape(states))
    if version > 1:
        root |= {"Version": Int(version), "DataVersion": Int(MODERN)}
    if version < 3:
        return root | {"Palette": palette, "BlockData": data}
    return {"Schematic": Compound(root | {"Blocks": Compound(Palette=palette, Data=data)})}


def vector(numbers):
    return Compound(zip("xyz", map(Int, numbers), strict=True))


def region(states, low=(0, 0, 0), backward=(False, False, False)):
    """On the axes that are `backward`, it gives its far corner and a negative size."""
    names, indices = numbered(states)
    bits = max(2, (len(names) - 1).bit_length())
    number = sum(index << bits * place for place, index in enumerate(indices))
    words = number.to_bytes(-(-len(indices) * bits // 64) * 8, "little")
    size = np.array(np.shape(states))
    return Compound(
        Position=vector(np.where(backward, low + size - 1, low)),
        Size=vector(np.where(backward, -size, size)),
        BlockStatePalette=List[Compound](map(palette_entry, names)),
        BlockStates=LongArray(np.frombuffer(words, "<i8")),
    )


def litematic(*regions):
    named = Compound({f"part {number}": each for number, each in enumerate(regions)})
    return {"Version": Int(6), "MinecraftDataVersion": Int(MODERN), "Regions": named}


def mcedit(numbers, data):
    flat_numbers, flat_data = (np.transpose(each, (1, 2, 0)).ravel() for each in (numbers, data))
    high = np.append(flat_numbers >> 8, [0] * (len(flat_numbers) % 2)).astype(int)
    arrays = {"Blocks": flat_numbers, "Data": flat_data, "AddBlocks": high[0::2] | high[1::2] << 4}
    tags = {key: ByteArray(each.astype(np.uint8).view(np.int8)) for key, each in arrays.items()}
    return sponge_size(np.shape(numbers)) | tags | {"Materials": String("Alpha")}


def structure(states, variants=1):
    """Cells named "void" are not listed."""
    names, _ = numbered(np.where(states == "void", "air", states))
    blocks = [
        Compound(state=Int(names.index(name)), pos=List[Int](cell))
        for cell, name in reversed(list(np.ndenumerate(states)))
        if name != "void"
    ]
    palette = List[Compound](map(palette_entry, names))
    others = [List[Compound]([palette_entry("dirt")] * len(names))] * (variants - 1)
    root = {"palettes": List([palette, *others])} if others else {"palette": palette}
    return root | {
        "size": List[Int](np.shape(states)),
        "blocks": List[Compound](blocks),
        "DataVersion": Int(MODERN),
    }


def nbt(root):
    buffer = io.BytesIO()
    File(root).write(buffer)
    return buffer.getvalue()


def file(root):
    return gzip.compress(nbt(root), mtime=0)


def sample_states():
    names = ["air", "stone", "oak_slab[type=top]", "glowstone", "water[level=0]"]
    return np.array(names)[np.arange(24).reshape(2, 3, 4) % 5]
