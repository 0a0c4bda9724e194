"""The shape model, by cases that can be worked out on paper."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxcore
from pipelines import Block, Part, RayStatus, Shape, World

SLAB = Shape("aabb", [(0, 0, 0, 1, 0.5, 1)])
RUNGS = [(0.2, 0, 0.9, 0.8, 1, 1)]
DOWN = (0, -1, 0)


def one(shape, **fields):
    """A world with the block at (0, 0, 0), and air all around it."""
    ids = np.pad([[[1]]], 2)
    return World.from_array(ids, ["air", Block("block", shape=shape, **fields)], (-2, -2, -2))


@pytest.mark.parametrize(
    ("shape", "fields", "expected"),
    [  # ray, grenade, player, point, point that ignores soft, blast
        (Shape(), {}, "111111"),
        (Shape(softness="soft"), {}, "111101"),
        (Shape(softness="verysoft"), {}, "001100"),
        (Shape("aabb", RUNGS, "soft"), {}, "111101"),
        (Shape("obb", RUNGS, "verysoft"), {}, "001100"),
        (Shape("ladder", RUNGS), {}, "001000"),
        (Shape("none"), {}, "000000"),
        (Shape(), {"collides": False}, "100001"),
        (Shape(), {"empty": True, "fluid": "water"}, "000000"),
    ],
)
def test_what_each_kind_stops(shape, fields, expected):
    world, above, inside = one(shape, **fields), (0.5, 1.5, 0.95), (0.5, 0.5, 0.95)
    found = [
        world.raycast(above, DOWN).hit,
        world.step_grenades(above, DOWN).hit,
        world.collide_players(inside).hit,
        *world.collide_points(inside, [False, True]).hit,
        world.blast_players(above, (0.5, -1, 0.95)).sheltered,
    ]
    assert "".join(str(int(flag)) for flag in found) == expected
    assert world.raycast(above, DOWN, shapes=False).hit == ("empty" not in fields)
    assert world.raycast(above, DOWN, stops=lambda _: True).distance == 0.5


def test_a_wedge_rises_towards_z_and_an_iwedge_is_the_rest():
    down = one(Shape("wedge")).raycast((0.5, 2, 0.25), DOWN)
    up = one(Shape("iwedge")).raycast((0.5, -1, 0.25), (0, 1, 0))
    assert down.point.tolist() == up.point.tolist() == [0.5, 0.25, 0.25]
    assert_allclose([down.normal, -up.normal], [np.array([0, 1, -1]) / math.sqrt(2)] * 2, 1e-6)
    sides = one(Shape("wedge")).raycast([(-1, 0.2, 0.5), (-1, 0.7, 0.5)], (1, 0, 0))
    assert sides.distance.tolist() == [1, math.inf] and sides.normal[0].tolist() == [-1, 0, 0]


@pytest.mark.parametrize(
    ("rotation", "centre"),
    [(0, (0.1, 0.2, 0.3)), (1, (0.3, 0.2, 0.9)), (4, (0.1, 0.7, 0.2)), (16, (0.2, 0.9, 0.3)),
     (21, (0.9, 0.7, 0.8))],
)  # fmt: skip
def test_a_rotation_is_roll_then_pitch_then_yaw(rotation, centre):
    world = one(Shape("aabb", [(0.05, 0.15, 0.25, 0.15, 0.25, 0.35)]), rotation=rotation)
    points = np.indices((9, 9, 9)).reshape(3, -1).T / 10 + 0.1
    assert_allclose(points[world.collide_points(points).hit], [centre])


def test_a_filler_cell_has_what_the_shape_reaches_of_it():
    bench = Shape("aabb", [(0, 0, 0, 1.5, 0.25, 1)])
    cells = [Block("bench", shape=bench, rotation=1, filler=(0, 0, z)) for z in (-2, -1, 0)]
    world = World.from_array([[[1, 2, 3]]], ["air", *cells], origin=(0, 0, -2))
    hits = world.raycast([(0.5, 2, z) for z in (-1.5, -0.6, -0.4, 0.5)], DOWN)
    assert hits.distance.tolist() == [math.inf, math.inf, 1.75, 1.75]
    assert hits.cell[2].tolist() == [0, 0, -1]


def test_the_edge_cases_are_those_of_cubes(backend):
    rays = [
        ((0.5, 0.25, 0.5), (0, 1, 0), 0, (0, 0, 0)),  # inside
        ((0.5, 0.5, 0.5), (1, 1, 0), math.inf, (0, 0, 0)),  # on the face, and away
        ((0.5, 0.5, 0.5), DOWN, 0, (0, 1, 0)),  # on the face, and in
        ((-1, 0.5, 0.5), (1, -0.0, 0), math.inf, (0, 0, 0)),  # in the plane of the top
        ((-1, 0, 0.5), (1, 0, 0), 1, (-1, 0, 0)),  # in the plane of the bottom
        ((0.5, 0.75, 0.5), (1, 0, 0), math.inf, (0, 0, 0)),  # in the empty half
    ]
    origins, directions, distances, normals = zip(*rays, strict=True)
    hits = one(SLAB).raycast(
        np.tile(origins, (500, 1)), np.tile(directions, (500, 1)), backend=backend
    )
    assert_array_equal(hits.distance[:6], distances)
    assert_array_equal(hits.normal[:6], normals)


def test_the_range_counts_to_the_shape_and_not_to_its_cell():
    hits = one(SLAB).raycast((0.5, 2, 0.5), DOWN, [1.25, 1.5])
    assert hits.status.tolist() == [RayStatus.OUT_OF_RANGE, RayStatus.HIT]
    assert one(SLAB).cast_segments((0.5, 2, 0.5), (0.5, 0.5, 0.5)).hit
    assert one(SLAB).line_of_sight((0.5, 2, 0.5), (0.5, 0.5, 0.5))
    assert not one(SLAB).line_of_sight((0.5, 2, 0.5), (0.5, 0.5, 0.5), shapes=False)


def test_a_section_of_one_shape_is_not_leapt_over(backend):
    world = World.from_array(np.ones((32, 32, 32), int), ["air", Block("slab", shape=SLAB)])
    hits = world.raycast((0.5, 5.75, 0.5), np.tile((20, -0.25, 0), (3000, 1)), backend=backend)
    assert hits.point[0].tolist() == [20.5, 5.5, 0.5]


def test_only_shapes_that_reach_a_diagonal_gap_seal_it():
    blocks = ["air", "stone", Block("slab", shape=SLAB)]
    below, above = (
        World.from_array(ids, blocks)
        for ids in ([[[0], [2]], [[1], [0]]], [[[0], [1]], [[2], [0]]])
    )
    line = (0.5, 0.5, 0.5), (1.5, 1.5, 0.5)
    assert not below.line_of_sight(*line, seal_diagonals=True)
    assert above.line_of_sight(*line, seal_diagonals=True)


def test_a_fluid_that_stops_rays_fills_the_cell_of_a_slab():
    world = World.from_array([[[1]]], ["air", "oak_slab[waterlogged=true]"], rules="minecraft")
    distances = [
        world.raycast((0.5, 2, 0.5), DOWN, stops=kind).distance for kind in (None, "fluids")
    ]
    assert distances == [1.5, 1]


def test_a_shape_that_comes_with_an_edit_is_met_and_old_grids_stay():
    world = one(Shape())
    before = world.grid
    world.set_blocks((0, 0, 0), world.id_of(Block("slab", shape=SLAB)))
    assert world.raycast((0.5, 2, 0.5), DOWN).distance == 1.5
    assert jaxcore.cast_rays(before, (0.5, 2, 0.5), DOWN).distance == 1


def test_a_slope_has_its_gradient():
    def altitude(grid, position):
        return jaxcore.cast_rays(grid, position, jnp.array([0.0, -1, 0])).distance

    gradient = jax.grad(altitude, 1)(one(Shape("wedge")).grid, jnp.array([0.5, 2, 0.25]))
    assert_allclose(gradient, [0, 1, -1], atol=1e-6)


@pytest.mark.parametrize(
    ("state", "heights"),
    [  # at the north-west, north-east, south-west and south-east
        ("oak_slab", (0.5, 0.5, 0.5, 0.5)),
        ("oak_slab[type=double]", (1, 1, 1, 1)),
        ("oak_stairs[facing=east]", (0.5, 1, 0.5, 1)),
        ("oak_stairs[facing=north,shape=outer_left]", (1, 0.5, 0.5, 0.5)),
        ("oak_stairs[facing=south,shape=inner_right]", (1, 0.5, 1, 1)),
        ("snow[layers=3]", (0.375,) * 4),
        ("red_carpet", (0.0625,) * 4),
    ],
)
def test_minecrafts_shapes(state, heights):
    world = World.from_array([[[1]]], ["air", state], rules="minecraft")
    origins = [(x, 2, z) for z in (0.25, 0.75) for x in (0.25, 0.75)]
    assert_array_equal(world.raycast(origins, DOWN).point[:, 1], heights)


def test_minecrafts_plants_and_ladders():
    states = ["air", "short_grass", "ladder[facing=east]", "oak_slab[type=top]"]
    world = World.from_array([[[1, 2, 3]]], states, rules="minecraft")
    feet = [(0.5, 0, 0.5), (0.5, 0, 1.5), (0.4, 0, 1.5), (0.5, -0.2, 2.5), (0.5, 0, 2.5)]
    assert world.collide_players(feet, size=(0.5, 0.6, 0.5)).block.tolist() == [0, 0, 2, 0, 3]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Shape("sphere"), "kind is one of .* not 'sphere'"),
        (lambda: Shape("aabb"), "aabb needs at least one part"),
        (lambda: Shape("wedge", RUNGS), "wedge takes no parts"),
        (lambda: Shape(softness="hard"), "not 'hard'"),
        (lambda: Shape("aabb", (0, 0, 0, 1, 1, 1)), r"box must have the shape \(6,\)"),
        (lambda: Part((0, 0, 1), (1, 1, 0)), "lies below"),
        (lambda: Part((0, 0, 0), (1, 1, math.nan)), "high corner must be finite"),
        (lambda: Part.of_mesh([[0, 0, 0]]), "triangles must have the shape"),
        (lambda: Block("slab", shape="aabb"), "block slab: shape must be a Shape"),
        (lambda: Block("slab", shape=SLAB, rotation=64), "block slab: rotation must be"),
    ],
)
def test_a_bad_shape_is_explained(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def box_mesh(low, high):
    corners = np.array(list(itertools.product(*zip(low, high, strict=True))))
    quads = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
    return corners[[triangle for a, b, c, d in quads for triangle in ((a, b, c), (a, c, d))]]


def test_an_open_mesh_with_backs_to_its_faces_is_still_open():
    cup = np.delete(box_mesh((0.25,) * 3, (0.75,) * 3), [6, 7], axis=0)
    world = one(Shape("obb", [Part.of_mesh(np.concatenate([cup, cup[:, ::-1]]))]))
    assert world.raycast((0.5, 2, 0.4), DOWN).point[1] == pytest.approx(0.25, abs=1e-4)


@pytest.mark.parametrize("far", [(0.9, 0.3, 0.3), (0.9, 0.3, 0.5)], ids=["corner", "edge"])
def test_boxes_of_one_mesh_may_overlap_and_share_corners(far):
    boxes = [((0.1,) * 3, (0.5,) * 3), ((0.1,) * 3, far)]
    mesh = one(Shape("obb", [Part.of_mesh(np.concatenate([box_mesh(*box) for box in boxes]))]))
    parts = one(Shape("aabb", [(*low, *high) for low, high in boxes]))
    random = np.random.default_rng(0)
    origins = random.uniform(1.1, 2, (500, 3)) * random.choice([-0.9, 1], (500, 3))
    rays = origins, random.uniform(0, 0.7, (500, 3)) - origins
    assert_allclose(mesh.raycast(*rays).distance, parts.raycast(*rays).distance, atol=2e-3)
