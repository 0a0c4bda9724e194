"""Plain, slow readers of sound builds. Each gives a dictionary by cell, with y up."""

import io
import itertools
import json
import struct

import nbtlib
import numpy as np


class Stream(io.BytesIO):
    def numbers(self, layout):
        return struct.unpack(layout, self.read(struct.calcsize(layout)))

    def number(self, layout="<i"):
        return self.numbers(layout)[0]

    def sized(self, layout="<i"):
        return self.read(self.number(layout))

    def dictionary(self):
        pairs = [(self.sized(), self.sized()) for _ in range(self.number())]
        return {key.decode(): value.decode() for key, value in pairs}


def vox_chunks(path):
    """Returns each kind's contents, in order."""
    stream, chunks = Stream(path.read_bytes()[20:]), {}
    while kind := stream.read(4):
        size, _ = stream.numbers("<ii")
        chunks.setdefault(kind.decode(), []).append(Stream(stream.read(size)))
    return chunks


def vox_turn(byte):
    first, second = byte & 3, byte >> 2 & 3
    turn = np.zeros((3, 3), int)
    for row, column in enumerate([first, second, 3 - first - second]):
        turn[row, column] = -1 if byte >> 4 + row & 1 else 1
    return turn


def vox_instances(chunks):
    """Returns the model, turn and shift of all that is shown, at its first frame."""
    layers = {each.number(): each.dictionary() for each in chunks.get("LAYR", [])}
    nodes = {
        each.number(): (kind, each.read())
        for kind in ("nTRN", "nGRP", "nSHP")
        for each in chunks.get(kind, [])
    }

    def walk(node, turn, shift):
        kind, stream = nodes[node][0], Stream(nodes[node][1])
        own = stream.dictionary()
        if kind == "nSHP":
            yield stream.numbers("<ii")[1], turn, shift
        elif kind == "nGRP":
            for child in stream.numbers(f"<{stream.number()}i"):
                yield from walk(child, turn, shift)
        else:
            child, _, layer, _ = stream.numbers("<4i")
            frame = stream.dictionary()
            if "1" not in (own.get("_hidden"), layers.get(layer, {}).get("_hidden")):
                step = np.array(frame.get("_t", "0 0 0").split(), int)
                yield from walk(
                    child, turn @ vox_turn(int(frame.get("_r", 4))), shift + turn @ step
                )

    return list(walk(0, np.eye(3, dtype=int), np.zeros(3, int))) if nodes else None


def read_vox(path):
    """Gives colour numbers. Where instances overlap, the later one holds."""
    chunks, cells = vox_chunks(path), {}
    sizes = [np.array(each.numbers("<3i")) for each in chunks["SIZE"]]
    models = [np.frombuffer(each.read()[4:], np.uint8).reshape(-1, 4) for each in chunks["XYZI"]]
    instances = vox_instances(chunks)
    if instances is None:
        low_corner_at_zero = sizes[0] // 2 - (0, sizes[0][1], 0)
        instances = [(0, np.eye(3, dtype=int), low_corner_at_zero)]
    for model, turn, shift in instances:
        x, y, z = ((models[model][:, :3] + 0.5 - sizes[model] // 2) @ turn.T + shift).T
        places = np.floor([x, z, -y]).astype(int).tolist()
        cells.update(zip(zip(*places, strict=True), models[model][:, 3].tolist(), strict=True))
    return cells


def in_file_order(low, size):
    x, y, z = (range(start, start + count) for start, count in zip(low, size, strict=True))
    return [(x, y, z) for y, z, x in itertools.product(y, z, x)]


def read_schem(path):
    """Gives states as text."""
    root = nbtlib.load(path)
    root = root.get("Schematic", root)
    blocks = root.get("Blocks", root)
    names = {int(index): name for name, index in blocks["Palette"].items()}
    states, number, bits = [], 0, 0
    for byte in blocks.get("Data", blocks.get("BlockData")).tobytes():
        number, bits = number | (byte & 127) << bits, bits + 7
        if byte < 128:
            states.append(names[number])
            number = bits = 0
    size = [int(root[key]) % 65536 for key in ("Width", "Height", "Length")]
    return dict(zip(in_file_order((0, 0, 0), size), states, strict=True))


def state_text(entry):
    listed = ",".join(f"{key}={value}" for key, value in entry.get("Properties", {}).items())
    return str(entry["Name"]) + (f"[{listed}]" if listed else "")


def read_litematic(path):
    """Gives states as text."""
    cells = {}
    for region in nbtlib.load(path)["Regions"].values():
        position, size = ([int(region[k][axis]) for axis in "xyz"] for k in ("Position", "Size"))
        low = [at if n > 0 else at + n + 1 for at, n in zip(position, size, strict=True)]
        names = list(map(state_text, region["BlockStatePalette"]))
        bits = max(2, (len(names) - 1).bit_length())
        digits = "".join(f"{word % 2**64:064b}"[::-1] for word in region["BlockStates"].tolist())
        for place, cell in enumerate(in_file_order(low, map(abs, size))):
            cells[cell] = names[int(digits[place * bits : (place + 1) * bits][::-1], 2)]
    return cells


def read_prefab_json(path):
    """Gives the name, rotation, filler, fluid and chance."""
    tree, cells = json.loads(path.read_bytes()), {}

    def cell_of(entry):
        return tuple(entry[axis] - tree.get(f"anchor{axis.upper()}", 0) for axis in "xyz")

    for entry in tree["blocks"]:
        percent, _, name = entry["name"].rpartition("%")
        turned = entry.get("rotation", 0), entry.get("filler", 0)
        cells[cell_of(entry)] = name, *turned, "Empty", float(percent or 100) / 100
    for entry in tree.get("fluids", []):
        block = cells.get(cell_of(entry), ("Empty", 0, 0, "Empty", 1))
        cells[cell_of(entry)] = *block[:3], entry["name"], block[4]
    return cells


def read_lpf(path):
    """Gives what `read_prefab_json` does."""
    stream, cells = Stream(path.read_bytes()[12:]), {}
    blocks, fluids = [
        {stream.number(">i"): stream.sized(">H").decode() for _ in range(stream.number(">i"))}
        for _ in range(2)
    ]
    for _ in range(stream.number(">i")):
        x, z, count = stream.numbers(">hhi")
        for _ in range(count):
            y, block, flags = stream.numbers(">hiB")
            chance = stream.number(">f") if flags & 1 else 1
            if flags & 2:
                stream.sized(">H")
            if flags & 8:
                stream.read(1)
            filler = stream.number(">H") if flags & 16 else 0
            rotation = stream.number("B") if flags & 32 else 0
            fluid = fluids[stream.numbers(">iB")[0]] if flags & 4 else "Empty"
            cells[x, y, z] = blocks[block], rotation, filler, fluid, chance
        for _ in range(stream.number(">H")):
            stream.sized(">H")
    assert stream.read() == b""
    return cells
