"""Writes MagicaVoxel files, chunk by chunk. Positions are the file's own, with z up."""

import struct

import numpy as np


def ints(*numbers):
    return struct.pack(f"<{len(numbers)}i", *numbers)


def chunk(kind, content=b"", children=b""):
    return kind + ints(len(content), len(children)) + content + children


def dictionary(**entries):
    texts = [str(text).encode() for entry in entries.items() for text in entry]
    return ints(len(entries)) + b"".join(ints(len(text)) + text for text in texts)


def model(colours):
    """Takes a dense `[x, y, z]` array of colour numbers, with 0 for no voxel."""
    colours = np.asarray(colours)
    return listed_model(colours.shape, np.c_[np.argwhere(colours), colours[colours > 0]])


def listed_model(size, voxels):
    """Takes rows of x, y, z and colour."""
    content = ints(len(voxels)) + np.asarray(voxels, np.uint8).tobytes()
    return chunk(b"SIZE", ints(*size)) + chunk(b"XYZI", content)


def palette(colours):
    """Takes red, green and blue by colour number. The others are grey."""
    entries = [bytes([*colours.get(number, (9, 9, 9)), 255]) for number in range(1, 257)]
    return chunk(b"RGBA", b"".join(entries))


def material(colour, **entries):
    return chunk(b"MATL", ints(colour) + dictionary(**entries))


def frame(shift=None, turn=None):
    """`turn` is a matrix with one 1 or -1 in each row."""
    entries = {} if shift is None else {"_t": " ".join(map(str, shift))}
    if turn is not None:
        columns = np.abs(turn).argmax(axis=1)
        signs = sum(16 << row for row in range(3) if turn[row][columns[row]] < 0)
        entries["_r"] = int(columns[0] + 4 * columns[1] + signs)
    return entries


def transform(node, child, shift=None, turn=None, layer=-1, frames=None, **entries):
    frames = [frame(shift, turn)] if frames is None else frames
    content = ints(node) + dictionary(**entries) + ints(child, -1, layer, len(frames))
    return chunk(b"nTRN", content + b"".join(dictionary(**each) for each in frames))


def group(node, *children):
    return chunk(b"nGRP", ints(node) + dictionary() + ints(len(children), *children))


def shape(node, *models):
    listed = b"".join(ints(number) + dictionary(_f=at) for at, number in enumerate(models))
    return chunk(b"nSHP", ints(node) + dictionary() + ints(len(models)) + listed)


def layer(number, **entries):
    return chunk(b"LAYR", ints(number) + dictionary(**entries) + ints(-1))


def file(*chunks, version=150):
    return b"VOX " + ints(version) + chunk(b"MAIN", children=b"".join(chunks))


def sample():
    """A little of everything."""
    return file(
        model(np.arange(12).reshape(2, 3, 2) % 4),
        model([[[2, 3]]]),
        transform(0, 1),
        group(1, 2, 4),
        transform(2, 3, (1, -2, 3), [[0, 1, 0], [-1, 0, 0], [0, 0, 1]], layer=0),
        shape(3, 0),
        transform(4, 5, (5, 0, 0), _name="pair"),
        shape(5, 1, 0),
        layer(0, _hidden=0),
        palette({1: (200, 10, 10), 2: (10, 200, 10)}),
        material(2, _type="_emit", _emit=0.5, _flux=2),
        material(3, _type="_glass"),
    )
