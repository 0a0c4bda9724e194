import csv
import json
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pipelines import FormatError, Shape, UnknownBlocksWarning, World
from pipelines.formats.shell.blocks import define
from pipelines.formats.shell.models import Models
from pipelines.voxels.shape_table import ShapePacker
from tests.builders import shell

BRICK = {"t.brick.full": [(0, 0, 0)]}


def open_map(folder, data, models=None, **changes):
    return World.open(*shell.write(folder, shell.shell_map((3, 2, 2), data) | changes, models))


def test_a_map_has_a_layer_on_top_and_no_markers(tmp_path):
    data = {
        "t.brick.full": [(0, 0, 0), (1, 0, 0)],
        "t.ramp.wedge": [(1, 0, 0, 0, 1)],
        "SPECIAL.barrier.full.verysoft": [(2, 2, 1)],
        "SPECIAL.spawn-red.none": [(0, 0, 0), (9, 9, 9)],
        "SPECIAL.spatula.none": [(0, 1, 0)],
        "DYNAMIC.capture-zone.none": [(0, 1, 1)],
    }
    world = open_map(tmp_path, data)
    assert (world.format, world.bounds) == ("shell", ((0, 0, 0), (3, 3, 2)))
    ids = world.block_ids(*world.bounds)
    assert [world.blocks[n].shape for n in ids[ids > 0]] == [
        Shape(),
        Shape("wedge"),
        Shape(softness="verysoft"),
    ]
    # A quarter turn about y sends the block's +z to the world's +x.
    assert world.raycast((1.75, 2, 0.1), (0, -1, 0)).point[1] == 0.75


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("t.house.cnr.aabb", "its collider type 'cnr' is not known"),
        ("t.house", "its collider type '' is not known"),
        ("t.hay.full.squishy", "its softness 'squishy' is not known"),
        ("t.absent.obb", "no model file has it"),
        ("t.bare.aabb", "its model has no collider"),
    ],
)
def test_a_block_that_cannot_be_shaped_is_a_cube_and_is_named(tmp_path, name, cause):
    models = {"meshes": [shell.mesh("t.bare.aabb")]}
    with pytest.warns(UnknownBlocksWarning, match=rf"{name} \(2 cells; {cause}\)"):
        world = open_map(tmp_path, {name: [(0, 0, 0), (1, 0, 0, 0, 1)]}, models)
    assert world.unknown_blocks == {name: 2}
    assert world.raycast((0.01, 2, 0.01), (0, -1, 0)).distance == 1


def test_a_plain_block_needs_no_model_but_one_that_the_file_lacks_is_named(tmp_path):
    with pytest.warns(UnknownBlocksWarning, match="no model file has t.other.wedge;"):
        world = open_map(tmp_path, {"t.other.wedge": [(0, 0, 0)]})
    assert World.open(tmp_path / "map.json").blocks == world.blocks


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": {"a.b.full": [{"x": 3, "y": 0, "z": 0}]}}, r"a.b.full: the cell \(3, 0, 0\) is"),
        ({"data": {"a.b.full": [{"x": 0, "y": -1, "z": 0}]}}, r"\(0, -1, 0\) is outside"),
        ({"data": {"a.b.full": [{"x": 0.5, "y": 0, "z": 0}]}}, "x must be a whole number, not 0.5"),
        ({"data": {"a.b.full": [{"x": 0, "y": 0}]}}, "a.b.full: z is missing"),
        ({"data": {"a.b.full": 3}}, "a.b.full must be of type list"),
        ({"width": 0}, "must be 1 or more"),
        ({"width": 10**9}, "over 262,144 sections"),
    ],
)
def test_a_bad_map_is_named(tmp_path, changes, message):
    with pytest.raises(FormatError, match=f"map.json: .*{message}"):
        World.open(*shell.write(tmp_path, shell.shell_map((3, 2, 2), BRICK) | changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"indices": [0, 1, 8]}, "mesh part: it has an index that is none of its 8 vertices"),
        ({"indices": [0, 1]}, "must each come in threes"),
        ({"scaling": [1, 1]}, "scaling must be a list of 3 numbers"),
        ({"position": [1e20, 0, 0]}, "transform must be finite"),
        ({"id": "t.x.obb"}, "has an id that is not its alone"),
    ],
)
def test_a_bad_model_is_named(tmp_path, changes, message):
    part = shell.mesh("part", "t.x.obb", shell.box((0, 0, 0), (1, 1, 1))) | changes
    with pytest.raises(FormatError, match=f"blocks.babylon: t.x.obb: .*{message}"):
        open_map(tmp_path, {"t.x.obb": [(0, 0, 0)]}, {"meshes": [shell.mesh("t.x.obb"), part]})


def test_mutated_files_give_a_world_or_a_clear_error(tmp_path):
    random = np.random.default_rng(0)
    names = [mesh["name"] for mesh in shell.models()["meshes"] if "parentId" not in mesh]
    junk = [None, -1, 0, 0.5, 1e300, 10**400, "x", [], {}, [[]], True, float("nan")]
    refused = 0
    for _ in range(150):
        trees = [shell.shell_map((2, 1, 2), {random.choice(names): [(0, 0, 0, 1)]}), shell.models()]
        node = trees[random.integers(2)]
        while True:
            key = random.choice(list(node) if isinstance(node, dict) else len(node))
            if not (isinstance(node[key], dict | list) and node[key] and random.random() < 0.85):
                break
            node = node[key]
        node[key] = junk[random.integers(len(junk))]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UnknownBlocksWarning)
            try:
                World.open(*shell.write(tmp_path, *trees)).raycast((0.5, 2, 0.5), (0, -1, 0))
            except FormatError:
                refused += 1
    assert 20 < refused < 130


def test_a_store_keeps_the_shapes(voxjax, jumble):
    assert voxjax("convert", jumble[0], "--blocks", jumble[1], "--out", "store").status == 0
    assert voxjax("relight", "store", "--in-place").status == 0
    world, stored = World.open(*jumble), World.open("store")
    assert stored.blocks == world.blocks
    assert_array_equal(stored.block_ids(*world.bounds), world.block_ids(*world.bounds))


def test_the_commands_take_a_map(voxjax, tmp_path):
    path, _ = shell.write(tmp_path, shell.shell_map((2, 1, 1), {"t.ramp.wedge": [(0, 0, 0)]}))
    (tmp_path / "rays.csv").write_text("ox,oy,oz,dx,dy,dz\n0.5,2,0.25,0,-1,0\n")
    rows = []
    for flags in ([], ["--no-shapes"]):
        assert voxjax("raycast", path, "rays.csv", "--out", "hits.csv", *flags).status == 0
        rows += csv.DictReader((tmp_path / "hits.csv").read_text().splitlines())
    assert [(row["py"], row["nx"], row["ny"][:6]) for row in rows] == [
        ("0.25", "0", "0.7071"),
        ("1.0", "0", "1"),
    ]
    assert voxjax("info", path, "--json").json["blocks"] == {"t.ramp.wedge": 1}
    assert voxjax("render", path, "--out", "map.png").status == 0
    refusal = voxjax("relight", path, "--in-place")
    assert refusal.status == 2 and "holds no light" in refusal.err


def test_every_real_map_opens_whole(data):
    paths = sorted((data / "shell/maps").glob("*.json"))
    for path in paths:
        world = World.open(path, data / "shell/models/blocks.babylon")
        listed = json.loads(path.read_bytes())["data"]
        markers = ("SPECIAL.spawn", "DYNAMIC")
        cells = sum(len(rows) for name, rows in listed.items() if not name.startswith(markers))
        assert world.block_counts()[1:].sum() == cells
    assert len(paths) == 12


def test_the_real_model_files_have_colliders_for_all_but_three_blocks(data):
    lacking, shaped = {}, []
    for path in (data / "shell/models/original").glob("*.babylon"):
        models = Models(path)
        for mesh in json.loads(path.read_bytes())["meshes"]:
            if "parentId" not in mesh:
                block, lack = define(mesh["name"], [models])
                lacking |= {block.name: lack} if lack else {}
                shaped += [block] * bool(block.shape.parts)
    assert len(lacking) == 3 and "'cnr'" in lacking["generic.house-floor.cnr.aabb"]
    spans = ShapePacker().pack(shaped).spans[: len(shaped)]
    assert len(shaped) == 53 and np.all(spans[:, :, 1] > spans[:, :, 0])
