"""The references against answers worked out by hand."""

import math

import numpy as np
import pytest

from tests.reference import light, rays
from tests.reference.light import CUTOUT, SEMITRANSPARENT, SOLID, TRANSPARENT

MIDDLE = (0.5, 0.5, 0.5)


def along_x(*coordinates):
    return [(x, 0, 0) for x in coordinates]


@pytest.mark.parametrize(
    ("origin", "direction", "max_distance", "expected"),
    [
        (MIDDLE, (1, 0, 0), 2.5, along_x(0, 1, 2, 3)),
        (MIDDLE, (2, 0, 0), 2.49, along_x(0, 1, 2)),
        (MIDDLE, (1, 1, 0), 2.2, [(0, 0, 0), (1, 1, 0), (2, 2, 0)]),
        (MIDDLE, (1, 1, 1), 1, [(0, 0, 0), (1, 1, 1)]),
        ((0.25, 0.5, 0.5), (2, 1, 0), 2, [(0, 0, 0), (1, 0, 0), (1, 1, 0), (2, 1, 0)]),
        ((2, 0.5, 0.5), (-1, 0, 0), 1, along_x(2, 1, 0)),
        ((2, 0.5, 0.5), (-1, 0, 0), 0, along_x(2, 1)),
        ((2, 0.5, 0.5), (1, 0, 0), 1, along_x(2, 3)),
        ((-0.5, 0.5, -0.5), (-1, -0.0, 0), 1, [(-1, 0, -1), (-2, 0, -1)]),
        (MIDDLE, (-1, -2, 0), 1.5, [(0, 0, 0), (0, -1, 0), (-1, -1, 0)]),
        ((0, 0, 0), (90, -16, 45), 3, [(0, 0, 0), (0, -1, 0), (1, -1, 0), (2, -1, 1)]),
        ((0, 5, 0), (0, -1, 0), 2, [(0, y, 0) for y in (5, 4, 3, 2)]),
        (MIDDLE, (1, 1e-12, 0), 2, along_x(0, 1, 2)),
        (MIDDLE, (1, 0, 0), -1, []),
        (MIDDLE, (1, 0, 0), math.nan, []),
    ],
)
def test_walk_visits(origin, direction, max_distance, expected):
    assert [visit.cell for visit in rays.walk(origin, direction, max_distance)] == expected


def test_walk_reports_points_within_each_cell():
    assert list(rays.walk((0.625, 0.5, 0.5), (3, -4, 0), 1)) == [
        ((0, 0, 0), (0.625, 0.5, 0.5), (1, 0, 0.5), 0, ()),
        ((1, -1, 0), (0, 1, 0.5), (0.75, 0, 0.5), 0.625, (0, 1)),
    ]


@pytest.mark.parametrize(
    ("origin", "direction"),
    [(MIDDLE, (0, 0, 0)), (MIDDLE, (math.inf, 0, 0)), ((math.nan, 0, 0), (1, 0, 0))],
)
def test_walk_refuses_an_invalid_ray(origin, direction):
    with pytest.raises(ValueError, match=r"zero|not finite"):
        next(rays.walk(origin, direction, 1))


def cast(origin, direction, solid=(), unloaded=(), **options):
    """Cast through a world that runs from -2 to 4 on each axis."""
    cells = np.zeros((6, 6, 6), int)
    for block, places in ((1, solid), (rays.UNLOADED, unloaded)):
        for place in places:
            cells[tuple(np.add(place, 2))] = block
    return rays.cast(cells, (-2, -2, -2), [False, True], origin, direction, **options)


def test_cast_hits_up_to_the_end_of_its_range():
    hit = cast(MIDDLE, (2, 0, 0), along_x(3), max_distance=2.5)
    assert hit == ("hit", 2.5, (3, 0, 0), (-1, 0, 0), 1, (3, 0.5, 0.5))
    miss = cast(MIDDLE, (2, 0, 0), along_x(3), max_distance=2.49)
    assert miss == ("out_of_range", math.inf, (0, 0, 0), (0, 0, 0), 0, None)


def test_cast_from_inside_a_solid_hits_at_once():
    assert cast(MIDDLE, (1, 0, 0), along_x(0)) == ("hit", 0, (0, 0, 0), (0, 0, 0), 1, MIDDLE)


@pytest.mark.parametrize(("x", "away"), [(0, -1), (1, 1)])
def test_cast_from_a_face_hits_only_when_pointing_in(x, away):
    assert cast((x, 0.5, 0.5), (away, 0, 0), along_x(0)).status == "left_world"
    assert cast((x, 0.5, 0.5), (-away, 0, 0), along_x(0)).distance == 0


def test_cast_at_a_corner_takes_the_normal_from_the_lowest_axis():
    hit = cast((-1, -1, -1), (1, 1, 1), along_x(0))
    assert hit.normal == (-1, 0, 0)
    assert hit.distance == pytest.approx(math.sqrt(3))


@pytest.mark.parametrize(
    ("origin", "direction", "max_distance", "status"),
    [
        (MIDDLE, (1, 0, 0), 3.5, "left_world"),
        (MIDDLE, (1, 0, 0), 3.4, "out_of_range"),
        ((-9.5, 0.5, 0.5), (1, 0, 0), 1, "out_of_range"),
        ((-9.5, 0.5, 0.5), (-1, 0, 0), 1, "left_world"),
        ((-9.5, -9.5, 0.5), (1, 1e-12, 0), math.inf, "left_world"),
        ((-2.5, -1.5, 0.5), (1, -1, 0), 0, "left_world"),
    ],
)
def test_cast_tells_leaving_the_world_from_running_out(origin, direction, max_distance, status):
    assert cast(origin, direction, max_distance=max_distance).status == status


def test_cast_ends_at_unloaded_space_only_after_loaded_space():
    outside, forwards, solid = (-9.5, 0.5, 0.5), (1, 0, 0), along_x(3)
    assert cast(outside, forwards, solid, along_x(-2, -1)).status == "hit"
    assert cast(outside, forwards, solid, along_x(-1)).status == "unloaded"
    assert cast(outside, forwards, solid, along_x(-1), through_unloaded=True).status == "hit"


def test_cast_passes_between_diagonal_blocks_unless_sealed():
    pair = [(1, 0, 0), (0, 1, 0)]
    assert cast(MIDDLE, (1, 1, 0), pair).status == "left_world"
    assert cast(MIDDLE, (1, 1, 0), pair[:1], seal_diagonals=True).status == "left_world"
    hit = cast(MIDDLE, (1, 1, 0), pair, seal_diagonals=True)
    assert (hit.cell, hit.normal, hit.point) == ((1, 0, 0), (-1, 0, 0), (1, 1, 0.5))


def test_cast_seals_a_corner_only_when_all_six_ways_are_blocked():
    ring = [(1, 1, 0), (1, 0, 1), (0, 1, 1)]
    assert cast(MIDDLE, (1, 1, 1), ring[:2], seal_diagonals=True).status == "left_world"
    hit = cast(MIDDLE, (1, 1, 1), ring, seal_diagonals=True)
    assert (hit.cell, hit.normal) == ((1, 1, 0), (0, -1, 0))


def hytale_air(*size):
    """(opacity, emission, loaded) for a block of air."""
    return np.full(size, TRANSPARENT), np.zeros((*size, 3), int), np.ones(size, bool)


def red(packed):
    return light.unpack(packed)[0]


def sky(packed):
    return light.unpack(packed)[3]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ([TRANSPARENT, TRANSPARENT, TRANSPARENT, TRANSPARENT], [15, 14, 13, 12]),
        ([TRANSPARENT, SEMITRANSPARENT, TRANSPARENT, TRANSPARENT], [15, 14, 12, 11]),
        ([CUTOUT, CUTOUT, CUTOUT, CUTOUT], [15, 12, 9, 6]),
        ([TRANSPARENT, SOLID, TRANSPARENT, TRANSPARENT], [15, 14, 0, 0]),
        ([SOLID, TRANSPARENT, TRANSPARENT, TRANSPARENT], [15, 0, 0, 0]),
    ],
)
def test_hytale_step(row, expected):
    opacity, emission, loaded = hytale_air(4, 1, 1)
    opacity[:, 0, 0] = row
    emission[0, 0, 0, 0] = 15
    assert red(light.seamless(opacity, emission, loaded)).ravel().tolist() == expected


def test_hytale_channels_are_independent():
    opacity, emission, loaded = hytale_air(2, 1, 1)
    emission[0] = (14, 9, 0)
    assert light.seamless(opacity, emission, loaded).ravel().tolist() == [0xF09E, 0xF08D]
    assert light.seamless(opacity, emission, loaded, sky=False).ravel().tolist() == [0x9E, 0x8D]


@pytest.mark.parametrize(
    ("top", "expected"),
    [(TRANSPARENT, [15, 15, 15, 15]), (CUTOUT, [15, 15, 13, 12]), (SOLID, [15, 15, 0, 0])],
)
def test_hytale_sky_seeds_the_top_block(top, expected):
    opacity, emission, loaded = hytale_air(1, 4, 1)
    opacity[0, 2, 0] = top
    assert sky(light.seamless(opacity, emission, loaded))[0, ::-1, 0].tolist() == expected


def test_unloaded_cells_stop_light_but_cast_no_shade():
    opacity, emission, loaded = hytale_air(1, 3, 1)
    opacity[0, 1, 0], emission[0, 1:, 0], loaded[0, 1, 0] = SOLID, 15, False
    assert light.seamless(opacity, emission, loaded).ravel().tolist() == [0xF000, 0, 0xFFFF]


@pytest.mark.parametrize("low", [(0, 0, 0), (17, 20, -9), (-80, 45, 500)])
def test_two_phases_match_one_flood_in_open_air(low):
    opacity, emission, loaded = hytale_air(29, 29, 29)
    emission[14, 14, 14] = 15
    _, global_light = light.two_phase(opacity, emission, loaded, ~emission.any(axis=-1), low)
    np.testing.assert_array_equal(red(global_light), red(light.seamless(opacity, emission, loaded)))


@pytest.mark.parametrize(("low", "edge", "corner"), [((31, 31, 0), 13, 0), ((31, -1, 63), 13, 12)])
def test_two_phases_leak_diagonally_through_solids(low, edge, corner):
    opacity, emission, loaded = hytale_air(2, 2, 2)
    opacity[:] = SOLID
    opacity[0, 0, 0], emission[0, 0, 0] = TRANSPARENT, 15
    local_light, global_light = light.two_phase(opacity, emission, loaded, ~loaded, low)
    assert red(local_light)[1, 1].tolist() == [0, 0]
    assert red(global_light)[1, 1].tolist() == [edge, corner]


def test_two_phases_lose_a_path_that_leaves_a_section_and_returns():
    opacity, emission, loaded = hytale_air(2, 1, 3)
    opacity[0, 0, 1], emission[0, 0, 0] = SOLID, 15
    _, global_light = light.two_phase(opacity, emission, loaded, ~loaded, (31, 0, 0))
    assert red(global_light)[:, 0].tolist() == [[15, 14, 0], [14, 13, 12]]
    assert red(light.seamless(opacity, emission, loaded))[0, 0, 2] == 11


def test_two_phases_leave_the_lowest_section_of_a_void_unseeded():
    opacity, emission, loaded = hytale_air(1, 34, 1)
    empty = np.ones_like(loaded)
    local_light, global_light = light.two_phase(opacity, emission, loaded, empty, (0, 0, 0))
    assert sky(local_light).ravel().tolist() == [0] * 32 + [15, 15]
    assert sky(global_light).ravel().tolist() == [0] * 17 + [*range(16), 15]

    empty[0, 5, 0] = False
    local_light, _ = light.two_phase(opacity, emission, loaded, empty, (0, 0, 0))
    assert (sky(local_light) == 15).all()


BOXES = [[], [(0, 0, 0, 16, 8, 16)], [(0, 8, 0, 16, 16, 16)]]
MINECRAFT_BLOCKS = {  # opacity, emission, shape
    "air": (0, 0, 0),
    "glass": (0, 0, 0),
    "water": (1, 0, 0),
    "leaves": (1, 0, 0),
    "stone": (15, 0, 0),
    "torch": (0, 14, 0),
    "glowstone": (15, 15, 0),
    "magma": (15, 3, 0),
    "bottom_slab": (0, 0, 1),
    "top_slab": (0, 0, 2),
}


def minecraft_light(names):
    facts = np.array([MINECRAFT_BLOCKS[name] for name in names.ravel()])
    opacity, emission, shape = facts.T.reshape(3, *names.shape)
    return light.minecraft(opacity, emission, np.ones(names.shape, bool), BOXES, shape)


def minecraft_air(*size):
    return np.full(size, "air", object)


def test_minecraft_torch_in_open_air():
    names = minecraft_air(32, 32, 32)
    names[14, 16, 14] = "torch"
    level = red(minecraft_light(names))
    assert (level[16, 16, 16], level[27, 16, 14], np.count_nonzero(level)) == (10, 1, 3303)


def test_minecraft_glowstone_in_open_air():
    names = minecraft_air(33, 33, 33)
    names[16, 16, 16] = "glowstone"
    for level in light.unpack(minecraft_light(names))[:3]:
        assert (np.count_nonzero(level), level.sum()) == (4089, 17025)


def test_minecraft_sky_fades_under_an_overhang():
    names = minecraft_air(20, 4, 1)
    names[1:, 3] = "stone"
    assert sky(minecraft_light(names))[:, 0, 0].tolist() == [*range(15, 0, -1), 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("from_the_top", "expected"),
    [
        ("air stone air air", [15, 0, 0, 0]),
        ("air glass air air", [15, 15, 15, 15]),
        ("air water glass air air", [15, 14, 13, 12, 11]),
        ("air leaves air air", [15, 14, 13, 12]),
        ("air bottom_slab air", [15, 15, 0]),
        ("air top_slab air", [15, 0, 0]),
        ("top_slab air", [0, 0]),
    ],
)
def test_minecraft_shaft(from_the_top, expected):
    names = np.reshape(from_the_top.split()[::-1], (1, -1, 1))
    assert sky(minecraft_light(names))[0, ::-1, 0].tolist() == expected


@pytest.mark.parametrize("size", [(4, 1, 1), (1, 1, 4)])
@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("glowstone magma air air", [15, 3, 2, 1]),
        ("torch bottom_slab top_slab air", [14, 13, 0, 0]),
        ("torch bottom_slab bottom_slab air", [14, 13, 12, 11]),
    ],
)
def test_minecraft_row(row, expected, size):
    assert red(minecraft_light(np.reshape(row.split(), size))).ravel().tolist() == expected
