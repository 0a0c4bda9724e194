"""The shapes that were extracted from Minecraft, and a plain float64 ray against them."""

import itertools
import json

import numpy as np

RENAMED = {"grass": "short_grass", "grass_path": "dirt_path", "chain": "iron_chain"}
RENAMED |= {"sign": "oak_sign", "wall_sign": "oak_wall_sign"}


class Oracle:
    def __init__(self, data):
        table = json.loads((data / "minecraft" / "block-shapes-26.1.json").read_bytes())
        self.shapes = [np.reshape(boxes, (-1, 2, 3)) / 16 for boxes in table["shapes"]]
        self.blocks = table["blocks"]

    def states_of(self, name):
        values = self.blocks[name]["properties"]
        return [dict(zip(values, row, strict=True)) for row in itertools.product(*values.values())]

    def number(self, name, properties, kind):
        """Returns a state's place in `shapes`. It may be spelled as an older game did."""
        name = RENAMED.get(name, name)
        row = self.blocks[name]
        if isinstance(row[kind], int):
            return row[kind]
        sizes = [len(values) for values in row["properties"].values()]
        places = list(np.unravel_index(row["default"], sizes))
        for axis, (key, values) in enumerate(row["properties"].items()):
            if value := properties.get(key):
                old_wall = {"true": "low", "false": "none"}
                places[axis] = values.index(value if value in values else old_wall[value])
        return row[kind][np.ravel_multi_index(places, sizes)]

    def boxes(self, name, properties, kind):
        return self.shapes[self.number(name, properties, kind)]


def fill_alike(first, second):
    """Compares two `[box, 2, 3]` lists at the middle of each cell that their faces cut out."""
    first, second = (np.round(boxes, 4) for boxes in (first, second))
    cuts = [np.unique([*first[..., n].ravel(), *second[..., n].ravel()]) for n in range(3)]
    points = np.array(list(itertools.product(*((c[1:] + c[:-1]) / 2 for c in cuts)))).reshape(
        -1, 1, 3
    )

    def inside(boxes):
        return ((points > boxes[:, 0]) & (points < boxes[:, 1])).all(axis=2).any(axis=1)

    return np.array_equal(inside(first), inside(second))


def first_hit(ids, boxes_by_id, origin, direction, reach):
    """Returns the cell and the distance, or None. Only what lies within a block's cell counts."""
    direction = direction / np.linalg.norm(direction)
    cell, step = np.floor(origin).astype(int), np.sign(direction).astype(int)
    while np.all((cell >= 0) & (cell < ids.shape)):
        boxes = boxes_by_id[ids[tuple(cell)]].clip(0, 1)
        times = np.sort((boxes + cell - origin) / direction, axis=1)
        entry, leaving = times[:, 0].max(axis=1).clip(0), times[:, 1].min(axis=1)
        if (entry < leaving).any():
            distance = entry[entry < leaving].min()
            return (cell, distance) if distance <= reach else None
        crossings = (cell + (step > 0) - origin) / direction
        if crossings.min() > reach:
            return None
        cell[crossings.argmin()] += step[crossings.argmin()]
    return None
