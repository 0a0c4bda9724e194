"""Pastes that turn and mirror."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pipelines import Block, LossWarning, Shape, World

MOVES = list(itertools.product(range(4), (None, "x", "z")))
BED = Shape("aabb", [(0, 0, 0, 2, 0.5, 1), (0, 0, 0.75, 2, 1, 1)])  # two cells wide
CORNER = Shape("aabb", [(0, 0, 0, 1, 0.5, 1), (0, 0.5, 0, 0.5, 1, 0.5)])
SCREW = Shape("aabb", [(0, 0, 0, 1, 0.25, 0.25), (0, 0, 0, 0.25, 1, 0.5)])


def pasted(build, origin=(0, 0, 0), **options):
    world = World.from_array([[[0]]], ["air"], origin, build.rules)
    world.paste(build, origin, **options)
    return world


def blocks_of(world):
    return np.array(world.blocks, object)[world.block_ids(*world.bounds)]


def moved(points, size, turns, mirror):
    """Moves points of a build that begins at 0 into the turned build, which does too."""
    (x, y, z), (width, _, length) = np.transpose(points), size
    x, z = (width - x if mirror == "x" else x), (length - z if mirror == "z" else z)
    for _ in range(turns):
        x, z, width, length = z, width - x, length, width
    return np.stack([x, y, z], axis=-1)


def assert_rays_turn_along(build, turns, mirror):
    size, random = build.bounds.shape, np.random.default_rng(0)
    ends = random.random((2, 2000, 3)) * size
    turned = pasted(build, turns=turns, mirror=mirror)
    for stops in ("blocks", "colliders"):
        after = turned.cast_segments(*(moved(each, size, turns, mirror) for each in ends), stops)
        assert_allclose(after.distance, build.cast_segments(*ends, stops).distance, atol=1e-3)


@pytest.fixture(scope="module")
def furnished():
    """Hytale's kind of blocks, at every tilt."""
    blocks = ["air", Block("Crate", rotation=3)]
    blocks += [Block("Ramp", shape=Shape("wedge"), rotation=n) for n in range(64)]
    blocks += [Block("Corner", shape=CORNER, rotation=n) for n in (0, 1, 2, 3, 8, 9, 10, 11)]
    ids = np.zeros((13, 4, 9), int)
    ids[::2, :, 3::2].flat[: len(blocks)] = range(len(blocks))
    ids[3:5, 1, 0] = len(blocks), len(blocks) + 1
    blocks += [Block("Bed", shape=BED), Block("Bed", shape=BED, filler=(1, 0, 0))]
    return World.from_array(ids, blocks)


@pytest.mark.parametrize(("turns", "mirror"), MOVES)
def test_cells_go_where_the_arithmetic_says(turns, mirror):
    ids = np.random.default_rng(0).integers(0, 3, (37, 2, 5))
    build = World.from_array(ids, ["air", "stone", "dirt"], (-20, 31, 30))
    world = pasted(build, (7, -1, -3), turns=turns, mirror=mirror)
    cells = np.floor(moved(np.argwhere(ids >= 0) + 0.5, ids.shape, turns, mirror)).astype(int)
    assert world.blocks == build.blocks and world.bounds.low == (7, -1, -3)
    assert_array_equal(world.block_ids(*world.bounds)[tuple(cells.T)], ids.ravel())


@pytest.mark.parametrize(("turns", "mirror"), MOVES)
def test_rotations_and_fillers_turn_with_the_build(furnished, turns, mirror):
    assert_rays_turn_along(furnished, turns, mirror)
    found = blocks_of(pasted(furnished, turns=turns, mirror=mirror))
    beds = [cell for cell in np.ndindex(found.shape) if found[cell].name == "Bed"]
    bases = {tuple(np.subtract(cell, found[cell].filler)) for cell in beds}
    assert len(beds) == 2 and len(bases) == 1 and bases <= set(beds)


@pytest.mark.parametrize(("options", "laps"), [({"turns": 1}, 4), ({"mirror": "z"}, 2)])
def test_four_turns_or_two_mirrors_change_nothing(data, furnished, options, laps):
    for build in (furnished, World.open(data / "minecraft/schematics/smallhouse1.schem")):
        world = build
        for _ in range(laps):
            world = pasted(world, **options)
        assert_array_equal(blocks_of(world), blocks_of(build))


@pytest.mark.parametrize(("turns", "mirror"), [(1, None), (3, "x"), (0, "z")])
def test_a_real_house_turns_whole(data, turns, mirror):
    assert_rays_turn_along(
        World.open(data / "minecraft/schematics/smallhouse1.schem"), turns, mirror
    )


@pytest.mark.parametrize(
    ("state", "options", "expected"),
    [
        ("oak_stairs", {"turns": -1}, "oak_stairs[facing=east]"),
        ("oak_log[axis=x]", {"turns": 1}, "oak_log[axis=z]"),
        ("oak_sign[rotation=1]", {"turns": -1}, "oak_sign[rotation=5]"),
        ("oak_sign[rotation=1]", {"mirror": "x"}, "oak_sign[rotation=15]"),
        ("oak_sign[rotation=1]", {"mirror": "z"}, "oak_sign[rotation=7]"),
        ("rail[shape=south_west]", {"turns": -1}, "rail[shape=north_west]"),
        ("rail[shape=north_south]", {"turns": 1}, "rail[shape=east_west]"),
        ("rail[shape=ascending_east]", {"mirror": "x"}, "rail[shape=ascending_west]"),
        ("jigsaw[orientation=down_east]", {"turns": 1}, "jigsaw[orientation=down_north]"),
        ("chest[facing=east,type=left]", {"mirror": "z"}, "chest[facing=east,type=right]"),
        ("oak_fence[east=true]", {"turns": 1}, "oak_fence[east=false,north=true]"),
        ("cobblestone_wall[east=true]", {"mirror": "x"}, "cobblestone_wall[east=none,west=true]"),
    ],
)
def test_minecrafts_properties_turn_as_the_game_spells_them(state, options, expected):
    build = World.from_array([[[1]]], ["air", state], rules="minecraft")
    assert str(blocks_of(pasted(build, **options)).item()) == expected


def test_what_no_state_can_express_is_reported_once():
    states = ["air", "cake[bites=1]", "cake[bites=2]", "oak_stairs", Block("Screw", shape=SCREW)]
    build = World.from_array([[[1, 2, 3, 4]]], states, rules="minecraft")
    with pytest.warns(LossWarning, match="no state of Screw, cake has the mirrored") as caught:
        pasted(build, mirror="x")
    assert len(caught) == 1 and caught[0].filename == __file__


@pytest.mark.parametrize("options", [{"turns": 0.5}, {"turns": True}, {"mirror": "y"}])
def test_a_turn_that_is_none_is_refused(furnished, options):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(options))} must be"):
        pasted(furnished, **options)
