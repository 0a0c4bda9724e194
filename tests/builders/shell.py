"""Small LegacyShell maps and model files."""

import itertools
import json

import numpy as np

_QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


def box(low, high, inward=False):
    vertices = np.array(list(itertools.product(*zip(low, high, strict=True))), float)
    triangles = np.array(_QUADS)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return vertices, triangles[:, ::-1] if inward else triangles


def prism(outline, half_depth):
    """Extrudes an outline along z. All of it must be in sight of its first point."""
    count = len(outline)
    vertices = [(x, y, z) for z in (-half_depth, half_depth) for x, y in outline]
    triangles = [(at, at + n, at + n + 1) for at in (0, count) for n in range(1, count - 1)]
    for a, b in zip(range(count), [*range(1, count), 0], strict=True):
        triangles += [(a, b, b + count), (a, b + count, a + count)]
    return np.array(vertices, float), np.array(triangles)


def mesh(name, parent=None, geometry=None, **fields):
    own = {"name": name, "id": name, "position": [0, 0, 0], "scaling": [1, 1, 1]}
    own |= {} if "rotationQuaternion" in fields else {"rotation": [0, 0, 0]}
    if geometry:
        own |= {"positions": geometry[0].ravel().tolist(), "indices": geometry[1].ravel().tolist()}
    return own | ({"parentId": parent} if parent else {}) | fields


def models():
    """Colliders of every sort: nested, mirrored, sheared, overhanging, concave, round and flat."""
    crate = box((-0.3, -0.2, -0.25), (0.3, 0.2, 0.25))
    corner = [(0, 0), (0, 0.4), (-0.4, 0.4), (-0.4, -0.7), (0.45, -0.7), (0.45, 0)]
    angles = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    sheet = box((-0.6, -0.4, 0), (0.4, 0.3, 0))[0], np.array([(0, 2, 6), (0, 6, 4)])
    meshes = [
        mesh("t.fence.aabb"),
        mesh("post", "t.fence.aabb", box((-0.1, -0.5, -0.1), (0.1, 0.5, 0.1))),
        mesh("rail", "post", box((-0.7, 0.1, -0.04), (0.7, 0.3, 0.04), inward=True)),
        mesh("ignored", "t.fence.aabb", box((-0.5, -0.5, -0.5), (0.5, 0.5, 0.5))),
        mesh("t.bush.aabb.soft", position=[0, -0.15, 0], scaling=[0.7, 0.7, 0.7]),
        mesh("leaves", "t.bush.aabb.soft", crate, rotation=[0.3, 0.5, 0.2], scaling=[-1.5, 2, 1]),
        mesh("t.crates.obb", scaling=[1.4, 0.7, 1]),
        mesh("lower", "t.crates.obb", crate, rotationQuaternion=[0.1826, 0.3651, 0.5477, 0.7303]),
        mesh("upper", "lower", crate, position=[0.2, 0.4, 0], rotation=[0, 0.8, 0]),
        mesh("t.corner.obb"),
        mesh("angle", "t.corner.obb", prism(corner, 0.35), rotation=[0, 0.2, 0]),
        mesh("t.barrel.obb"),
        mesh("staves", "t.barrel.obb", prism(0.4 * np.c_[np.cos(angles), np.sin(angles)], 0.45)),
        mesh("t.flag.aabb"),
        mesh("cloth", "t.flag.aabb", sheet, rotation=[0.1, 0.4, 0]),
        mesh("t.rungs.ladder"),
        mesh("slab", "t.rungs.ladder", box((-0.3125, -0.5, 0.4375), (0.3125, 0.5, 0.5))),
        mesh("unused", "slab", crate),
    ]
    plain = ["t.brick.full", "t.fog.full.verysoft", "t.ramp.wedge", "t.eave.iwedge", "t.grass.none"]
    return {"meshes": meshes + [mesh(name) for name in plain]}


def shell_map(size, data):
    """Takes, by name, tuples of x, y, z and maybe rx, ry, rz."""
    keys = "x", "y", "z", "rx", "ry", "rz"
    entries = {
        name: [dict(zip(keys, map(int, row), strict=False)) for row in rows]
        for name, rows in data.items()
    }
    return dict(zip(("width", "height", "depth"), size, strict=True)) | {"data": entries}


def jumble(seed=0, size=(12, 5, 12)):
    """A floor, all blocks in all rotations above it, and towers with a ladder on each side."""
    random = np.random.default_rng(seed)
    names = [each["name"] for each in models()["meshes"] if "parentId" not in each]
    cells = {}
    for cell in np.ndindex(size):
        if cell[1] == 0 or random.random() < 0.2:
            name = random.choice(names) if cell[1] or cell[0] == 0 else "t.brick.full"
            cells[cell] = name, random.integers(0, 4, 3)
    for x, z, y in itertools.product((3, 8), (3, 8), (1, 2)):
        cells[x, y, z] = "t.brick.full", (0, 0, 0)
        for ry, (beside_x, beside_z) in enumerate([(0, -1), (-1, 0), (0, 1), (1, 0)]):
            cells[x + beside_x, y, z + beside_z] = "t.rungs.ladder", (0, ry, 0)
    data = {name: [] for name in names}
    for cell, (name, turns) in cells.items():
        data[name].append((*cell, *turns))
    return shell_map(size, data)


def write(folder, map_tree, model_tree=None):
    """Returns the paths of the map and its models."""
    paths = folder / "map.json", folder / "blocks.babylon"
    for path, tree in zip(paths, (map_tree, model_tree or models()), strict=True):
        path.write_text(json.dumps(tree))
    return paths
