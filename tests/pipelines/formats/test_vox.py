import itertools
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pipelines import FormatError, Opacity, World
from tests.builders import vox
from tests.builders.vox import group, layer, material, model, shape, transform
from tests.reference.builds import read_vox, vox_chunks

TURNS = [
    np.diag(signs) @ np.eye(3, dtype=int)[list(order)]
    for order in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]
DOT = model([[[1]]])


@pytest.fixture
def open_vox(tmp_path):
    def open_chunks(*chunks, **options):
        (tmp_path / "art.vox").write_bytes(vox.file(*chunks))
        return World.open(tmp_path / "art.vox", **options)

    return open_chunks


def colours_of(world):
    """Returns the colour number of each cell that has one."""
    numbers = np.array([0] + [int(block.name.split("_")[1]) for block in world.blocks[1:]])
    ids = world.block_ids(*world.bounds)
    cells = zip(*(np.argwhere(ids) + world.bounds.low).T.tolist(), strict=True)
    return dict(zip(cells, numbers[ids[ids > 0]].tolist(), strict=True))


def test_z_up_becomes_y_up_without_a_mirror(open_vox):
    corner_and_axes = [(0, 0, 0, 1), (1, 0, 0, 2), (0, 1, 0, 3), (0, 0, 1, 4)]
    world = open_vox(vox.listed_model((2, 3, 4), corner_and_axes))
    assert (world.format, world.bounds) == ("vox", ((0, 0, 0), (2, 4, 3)))
    assert colours_of(world) == {(0, 0, 2): 1, (1, 0, 2): 2, (0, 0, 1): 3, (0, 1, 2): 4}
    assert world.loaded(*world.bounds).all()


@pytest.mark.parametrize("size", [(2, 4, 6), (1, 3, 5), (3, 2, 4)])
def test_every_turn_and_mirror(open_vox, size):
    colours = 1 + np.arange(np.prod(size)).reshape(size)
    chunks, expected = [model(colours), transform(0, 1), shape(2, 0)], {}
    for node, turn in enumerate(TURNS, 3):
        shift = (8 * node - 200, -3, 7)
        chunks.append(transform(node, 2, shift, turn))
        for voxel in np.ndindex(size):
            x, y, z = turn @ (np.add(voxel, 0.5) - np.floor_divide(size, 2)) + shift
            expected[tuple(np.floor([x, z, -y]).astype(int).tolist())] = colours[voxel]
    assert len(expected) == 48 * colours.size
    assert colours_of(open_vox(*chunks, group(1, *range(3, 51)))) == expected


def test_a_parent_turns_the_shift_and_the_turn_of_its_child(open_vox):
    x_to_y, x_to_z = [[0, -1, 0], [1, 0, 0], [0, 0, 1]], [[0, 0, -1], [0, 1, 0], [1, 0, 0]]
    graph = transform(0, 1, (100, 0, 0), x_to_y), group(1, 2), transform(2, 3, (10, 0, 0), x_to_z)
    world = open_vox(model([[[1]], [[2]]]), *graph, shape(3, 0))
    # The centres (-+0.5, 0.5, 0.5) go to (9.5, 0.5, -+0.5) and then to (99.5, 9.5, -+0.5).
    assert colours_of(world) == {(99, -1, -10): 1, (99, 0, -10): 2}


def test_hidden_nodes_and_layers_hide_all_below_them(open_vox):
    world = open_vox(
        DOT,
        transform(0, 1),
        group(1, 2, 3, 4, 5),
        transform(2, 8, (2, 0, 0), _hidden=0, layer=0),
        transform(3, 6, (3, 0, 0), _hidden=1),
        transform(4, 6, (4, 0, 0), layer=1),
        transform(5, 8, (5, 0, 0), layer=7),
        group(6, 7),
        transform(7, 8, (0, 50, 0), layer=0),
        shape(8, 0),
        layer(0, _hidden=0),
        layer(1, _hidden=1),
    )
    assert colours_of(world) == {(2, 0, -1): 1, (5, 0, -1): 1}
    assert world.bounds == ((2, 0, -1), (6, 1, 0))


def test_an_animation_gives_its_first_frame(open_vox):
    models, frames = (DOT, model([[[2]]])), [vox.frame((4, 0, 0)), vox.frame((9, 0, 0))]
    world = open_vox(*models, transform(0, 1, frames=frames), shape(1, 1, 0))
    assert colours_of(world) == {(4, 0, -1): 2}
    assert colours_of(open_vox(vox.chunk(b"PACK", vox.ints(2)), *models)) == {(0, 0, 0): 1}


def test_a_later_model_covers_an_earlier_one_but_not_with_its_gaps(open_vox):
    graph = transform(0, 1), group(1, 2, 3), shape(2, 0), shape(3, 1)
    world = open_vox(model([[[1, 1]]]), model([[[0, 2]]]), *graph)
    assert colours_of(world) == {(0, -1, -1): 1, (0, 0, -1): 2}


def test_the_longest_side_and_unknown_chunks(open_vox):
    unknown = vox.chunk(b"rOBJ", b"abc", children=DOT)
    world = open_vox(unknown, vox.listed_model((256, 1, 1), [(255, 0, 0, 255)]), unknown)
    assert colours_of(world) == {(255, 0, 0): 255}


def test_palettes(open_vox):
    editors = {
        1: (255, 255, 255),
        2: (255, 255, 204),
        7: (255, 204, 255),
        215: (0, 0, 51),
        216: (238, 0, 0),
        226: (0, 238, 0),
        245: (0, 0, 17),
        255: (17, 17, 17),
    }
    own = {number: (number, 1, 2) for number in editors}
    for chunks, colours in ([], editors), ([vox.palette(own)], own):
        blocks = open_vox(model([[list(colours)]]), *chunks).blocks[1:]
        assert {b.name: b.colour for b in blocks} == {f"colour_{n}": c for n, c in colours.items()}


def test_glass_is_clear_and_lamps_shine_in_their_colour(open_vox):
    world = open_vox(
        model([[[1, 2, 3, 4, 5, 6]]]),
        vox.palette(dict.fromkeys(range(1, 7), (250, 100, 0))),
        material(1, _type="_glass"),
        material(2, _type="_emit", _emit=1),
        material(3, _type="_emit", _emit=0.1),
        material(4, _type="_emit"),
        material(5, _type="_emit", _emit=0),
        material(6, _type="_metal", _emit=1),
    )
    glass, bright, dim, unstated, off, metal = world.blocks[1:]
    assert (glass.name, glass.opacity, glass.light) == ("glass_1", Opacity.TRANSPARENT, (0, 0, 0))
    assert (bright.name, bright.light, unstated.light) == ("lamp_2", (15, 6, 0), (15, 6, 0))
    assert dim.light == (5, 2, 0)
    assert {(block.opacity, block.light) for block in (off, metal)} == {(Opacity.SOLID, (0, 0, 0))}
    world.relight()
    assert world.light_at((0, 0, 0)) & 15 == 14


def test_a_table_overrides_blocks_but_keeps_their_colour(open_vox, tmp_path):
    table = tmp_path / "table.json"
    table.write_text(
        json.dumps({"blocks": {"colour_2": {"opacity": "Cutout", "light": [1, 2, 3]}}})
    )
    _, plain, changed = open_vox(model([[[1, 2]]]), blocks=table).blocks
    assert (plain.opacity, changed.opacity) == (Opacity.SOLID, Opacity.CUTOUT)
    assert (changed.light, changed.colour) == ((1, 2, 3), (255, 255, 204))
    with pytest.raises(FormatError, match=r"from a \.json table"):
        open_vox(DOT, blocks=tmp_path)


def test_a_box(open_vox):
    chunk = model(np.random.default_rng(0).integers(0, 9, (40, 5, 6)))
    part, inside = open_vox(chunk, box=((30, -9, 1), (35, 4, 99))), ((30, 0, 1), (35, 4, 5))
    assert part.bounds == inside
    assert_array_equal(part.block_ids(*inside), open_vox(chunk).block_ids(*inside))
    with pytest.raises(FormatError, match=r"art\.vox.* between"):
        open_vox(chunk, box=((50, 0, 0), (60, 9, 9)))


@pytest.mark.parametrize(
    ("chunks", "message"),
    [
        ([], "no model"),
        ([DOT, transform(0, 1, _hidden=1), shape(1, 0)], "no model"),
        ([DOT[24:]], "no SIZE"),
        ([DOT[:-1]], "cut short"),
        ([vox.listed_model((2, 2, 2), [(0, 2, 0, 1)])], r"\(0, 2, 0\) is outside"),
        ([DOT, transform(0, 1)], "node 1, which is missing"),
        ([DOT, transform(0, 1), shape(1, -1)], "model -1, which is missing"),
        ([DOT, transform(0, 1, frames=[{"_r": 5}]), shape(1, 0)], "not a rotation"),
        ([DOT, transform(0, 1, (1, 2)), shape(1, 0)], "not a translation"),
        ([DOT, transform(0, 1, (2**31 - 1, 0, 0)), shape(1, 0)], "blocks from 0"),
        ([DOT, material(1, _type="_emit", _emit="nan")], "_emit must be a number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(open_vox, chunks, message):
    with pytest.raises(FormatError, match=rf"art\.vox: .*{message}"):
        open_vox(*chunks)


STORED_VOXELS = {
    "study": 259_281,
    "test": 12_030,
    "deer": 1_415,
    "test_groups": 1_682,
    "test_multiple_model_scene": 6_053,
    "test_meta_chunk": 64_000,
    "scene_store8": 441_118,
}


@pytest.mark.parametrize("name", STORED_VOXELS)
def test_real_files_equal_the_reference(data, name):
    path = data / "vox" / f"{name}.vox"
    assert sum(each.number() for each in vox_chunks(path)["XYZI"]) == STORED_VOXELS[name]
    world, expected = World.open(path), read_vox(path)
    assert world.block_counts()[1:].sum() == len(expected)
    assert colours_of(world) == expected


def test_real_materials(data):
    names = {block.name for block in World.open(data / "vox" / "study.vox").blocks[1:]}
    lamps = {f"lamp_{number}" for number in (15, 124, 150, 156, 187, 194, 234)}
    glass = {f"glass_{number}" for number in (177, 178, 192)}
    special = {name for name in names if not name.startswith("colour")}
    used = {name.split("_")[1] for name in names}
    assert special == {name for name in lamps | glass if name.split("_")[1] in used}
    assert special & lamps and special & glass
