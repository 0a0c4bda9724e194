"""Volumes against boxes, by worked examples and against a reference that does not clip."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxcore
from jaxcore import Box, Horizontal, Stab, hit_boxes, hit_points, orthographic, perspective
from tests.reference import melee

EYE = (0, 0, 0)
AHEAD = orthographic(0.5, 0.5, 0.5, 0.5, 0, 4)
TARGET = Box((-1, -1, -3), (0.25, 1, -2))


def test_the_view_is_right_up_and_back_even_straight_up():
    view = jaxcore.direction_view([math.pi / 2, 0.3], [0, math.pi / 2])[:, :3, :3]
    assert_allclose(view[0], [(0, 0, -1), (0, 1, 0), (1, 0, 0)], atol=1e-15)
    assert_allclose(view[1, ::2], [(math.cos(0.3), 0, -math.sin(0.3)), (0, -1, 0)], atol=1e-15)


@pytest.mark.parametrize("project", [orthographic, perspective])
def test_clipping_agrees_with_the_reference(project):
    random, count = np.random.default_rng(0), 150
    eyes, (yaw, pitch) = random.uniform(-9, 9, (count, 3)), random.uniform(-3, 3, (2, count))
    extents, near = random.uniform(0.05, 0.6, (count, 4)), random.uniform(0.3, 1, count)
    far, offsets = near + random.uniform(0.1, 2, count), random.uniform(-0.7, 0.7, (count, 3))
    middles = eyes + jaxcore.look_direction(yaw, pitch) * 1.5 + random.normal(0, 0.6, (count, 3))
    halves = random.uniform(0.05, 1, (count, 3)) * random.choice([1, 1, 3], (count, 1))
    low, high = middles - halves, middles + halves
    found = hit_boxes(project(*extents.T, near, far, offsets.T), eyes, yaw, pitch, Box(low, high))

    for n, (hit, point, face) in enumerate(zip(*jax.device_get(found), strict=True)):
        settings = extents[n], near[n], far[n], offsets[n], project is perspective
        corners = melee.volume(eyes[n], yaw[n], pitch[n], *settings)
        assert hit == (melee.gap(corners, low[n], high[n]) < 0)
        parts = melee.face_centroids(corners, melee.box_quads(low[n], high[n])) if hit else []
        centroids = {place: part[0] for place, part in enumerate(parts) if part}
        if centroids:
            assert face == min(centroids, key=lambda place: math.dist(centroids[place], eyes[n]))
            assert_allclose(point, centroids[face], atol=1e-4)
        else:
            assert face == (-2 if hit else -1)
    assert set(found.face.tolist()) == set(range(-2, 6))


def test_touching_counts_and_so_does_lying_within():
    boxes = Box(
        [(0.5, 0, -2), (0.501, 0, -2), (-9, -9, -9), (0, 0, -2)],
        [(1, 1, -1), (1, 1, -1), (9, 9, 9), (0.25, 0.25, -1)],
    )
    found = hit_boxes(AHEAD, EYE, 0, 0, boxes)
    assert found.face.tolist() == [5, -1, -2, 5]
    assert_allclose(found.point[1:], [EYE, (0, 0, -2), (0.125, 0.125, -1)], atol=1e-6)


def test_a_volume_without_thickness_hits_nothing():
    flat = [Stab(0.1, 3).projection(0.5, 0.5), Horizontal(1, 0, 3).projection(0, 1)]
    assert not hit_boxes(np.array(flat), EYE, 0, 0, Box((-9,) * 3, (9,) * 3)).hit.any()


def test_a_stab_is_a_moving_slice():
    shares = np.arange(10) / 9
    slices = Stab(0.1, 2.25, 0.5, 0.5, 0.5, 0.5).projection(shares[:-1], shares[1:])
    found = hit_boxes(slices, EYE, 0, 0, Box((-0.3, -1.6, -1.75), (0.3, 0.2, -1.7)))
    assert np.flatnonzero(found.hit).tolist() == [6]
    depths = [(0, 0, -depth) for depth in (1.532, 1.534, 1.771, 1.773)]
    assert hit_points(slices[6], EYE, 0, 0, depths).tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("shares", "middle", "half_angle"), [((0, 2 / 3), 0, 33.69), ((2 / 3, 1), 30, 18.43)]
)
@pytest.mark.parametrize("roll", [0, 90])
def test_a_swing_is_centred_on_its_leading_edge(shares, middle, half_angle, roll):
    swing = Horizontal(math.pi / 2, end=2.75, offsets=np.radians([-60, 0, roll]))
    angles = np.radians(middle + np.add.outer([-half_angle, half_angle], [-0.02, 0.02]).ravel())
    points = jaxcore.look_direction(0, -angles) if roll else jaxcore.look_direction(angles, 0)
    inside = hit_points(swing.projection(*shares), EYE, 0, 0, 2 * points)
    assert inside.tolist() == [False, True, True, False]


def test_a_key_gives_points_all_over_the_clipped_face():
    eyes, key = np.zeros((3000, 3)), jax.random.key(0)
    points = np.asarray(hit_boxes(AHEAD, eyes, 0, 0, TARGET, key=key).point)
    assert_array_equal(points, hit_boxes(AHEAD, eyes, 0, 0, TARGET, key=key).point)
    front = points[points[:, 2] == -2, :2]
    assert_allclose([front.min(axis=0), front.max(axis=0)], [(-0.5, -0.5), (0.25, 0.5)], atol=0.02)
    assert_allclose(front.mean(axis=0), (-0.125, 0), atol=0.02)
    assert len(np.unique(points, axis=0)) == len(points)


@pytest.mark.parametrize(("max_tests", "face"), [(10, -1), (11, 1)])
def test_the_cap_limits_lines_of_sight_and_the_nearest_faces_get_them(max_tests, face):
    sheets = [[(0, 0, z), (1, 0, z), (1, 1, z), (0, 1, z)] for z in np.arange(12) / 11]

    def sees_far_things(starts, ends, origin_cell):
        return ends[..., 2] < -2.85

    options = {"model": sheets, "sight": sees_far_things, "max_tests": max_tests}
    assert hit_boxes(AHEAD, EYE, 0, 0, TARGET, **options).face == face
    assert hit_boxes(AHEAD, EYE, 0, 0, TARGET, model=sheets).face == 11


def test_it_traces_under_vmap_and_scan_and_takes_empty_batches():
    def swing(yaw):
        def tick(_, share):
            volume = Horizontal(2.0, 0.1, 3.0, offsets=(-1, 0, 0)).projection(share, share + 0.25)
            return None, hit_boxes(volume, EYE, yaw, 0, TARGET).hit

        return jax.lax.scan(tick, None, jnp.arange(4) / 4)[1]

    hits = jax.jit(jax.vmap(swing))(jnp.array([0, math.pi]))
    assert hits.tolist() == [[False, True, True, False], [False] * 4]
    assert hit_boxes(AHEAD, np.zeros((0, 3)), 0, 0, TARGET).point.shape == (0, 3)


@pytest.mark.parametrize(
    ("projection", "options", "message"),
    [
        (np.eye(3), {}, r"projections must have the shape \[..., 4, 4\]"),
        (AHEAD, {"model": np.zeros((2, 3, 3))}, r"\[face, 4, 3\]"),
        (AHEAD, {"max_tests": 0}, "max_tests must be 1 or more"),
    ],
)
def test_bad_arguments_are_explained(projection, options, message):
    with pytest.raises(ValueError, match=message):
        hit_boxes(projection, EYE, 0, 0, TARGET, **options)


def test_a_view_matrix_stands_for_a_look_whatever_its_translation():
    eye, box = np.array([5.0, 2, 1]), Box((2, 1, 0), (3, 3, 1.25))
    view = jaxcore.direction_view(math.pi / 2, 0.1)
    expected = hit_boxes(AHEAD, eye, math.pi / 2, 0.1, box)
    view[:3, 3] = -view[:3, :3] @ eye
    found = hit_boxes(AHEAD, eye, 0, 0, box, view=view)
    assert found.hit and found.face == expected.face
    assert_allclose(found.point, expected.point, atol=1e-5)
    with pytest.raises(ValueError, match="view must have the shape"):
        hit_boxes(AHEAD, eye, 0, 0, box, view=np.eye(3))


@pytest.mark.parametrize("wrap", [lambda kernel: kernel, jax.jit])
def test_a_turned_hitbox_is_hit_where_it_has_turned_to(wrap):
    plank, yaws = Box((1, -0.25, -3.1), (3, 0.25, -2.9)), np.radians([0, 90, 0], dtype="f4")
    eyes = np.float32([(1.2, 0, 0), (1.2, 0, 0), (2, 0, 0)])
    needle = orthographic(0.05, 0.05, 0.05, 0.05, 0, 4)

    def hits(yaws, eyes):
        return hit_boxes(needle, eyes, 0, 0, plank, box_turn=(yaws, 0, 0))

    assert wrap(hits)(yaws, eyes).hit.tolist() == [True, False, True]
    # A quarter turn to the left brings its -x end to the front; an eighth shows its side aslant.
    found = wrap(hits)(np.radians([90, 45], dtype="f4"), eyes[2])
    assert found.face.tolist() == [1, 5]
    assert_allclose(found.point, [(2, 0, -2), (2, 0, -3 + 0.1 * math.sqrt(2))], atol=1e-5)


def test_sight_is_tested_to_the_turned_hitboxs_own_point():
    def sight(starts, ends, origin_cell):
        return ends[..., 2] > -2.5

    plank = Box((-1, -0.25, -3.1), (1, 0.25, -2.9))
    turn = np.radians([0, 90]), 0, 0
    found = hit_boxes(AHEAD, EYE, 0, 0, plank, box_turn=turn, sight=sight)
    assert found.hit.tolist() == [False, True]
