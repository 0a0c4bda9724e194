"""Sensors in an empty room, where each distance has a closed form."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxcore
from jaxcore import DepthCamera, Lidar
from pipelines import World
from tests.reference.sensors import camera_beams, lidar_beams, turned

LOW, HIGH = np.ones(3), np.array([13, 7, 10])  # of the air
CAMERA, BEAMS = DepthCamera(4, 3, field_of_view=1), camera_beams(4, 3, 1)
RANDOM = np.random.default_rng(0)
POSITIONS = RANDOM.uniform(LOW + 0.5, HIGH - 0.5, (5, 3)).astype(np.float32)
ANGLES = RANDOM.uniform(-3, 3, (3, 5)).astype(np.float32)
CLOSE = 1e-4  # float32 directions, and beams that meet a wall at a slant


@functools.cache
def grid():
    """The walls across x, y and z have the ids 1, 2 and 3."""
    ids = np.zeros(HIGH + 1, int)
    ids[[0, -1]], ids[:, [0, -1]], ids[:, :, [0, -1]] = 1, 2, 3
    return World.from_array(ids, ["air", "x", "y", "z"]).grid


def to_the_walls(positions, *angles):
    """Returns each beam's distance and its wall's id."""
    directions = np.array([turned(BEAMS, *pose) for pose in zip(*angles, strict=True)])
    ways = (np.where(directions > 0, HIGH, LOW) - positions[:, None, None]) / directions
    return ways.min(axis=-1), ways.argmin(axis=-1) + 1


def assert_sees_the_walls(readings):
    distance, block = to_the_walls(POSITIONS, *ANGLES)
    assert_allclose(readings.distance, distance, rtol=CLOSE)
    assert_array_equal(readings.block, block)


def read(position, *angles):
    return jaxcore.sense(grid(), CAMERA, position, *angles)


def test_a_lidar_starts_ahead_and_turns_left_with_its_highest_ring_first():
    rings = Lidar(4, 3, pitches=(-math.pi / 2, math.pi / 2)).directions()
    assert_allclose(rings[1], [(0, 0, -1), (-1, 0, 0), (0, 0, 1), (1, 0, 0)], atol=1e-6)
    assert_allclose(rings[::2, 0], [(0, 1, 0), (0, -1, 0)], atol=1e-6)
    assert_allclose(Lidar(1, 1, pitches=(0.2, 0.6)).directions()[0, 0, 1], math.sin(0.4), 1e-6)


def test_a_camera_has_its_top_left_pixel_first():
    corner = DepthCamera(4, 2, field_of_view=math.pi / 2).directions()[0, 0]
    assert_allclose(corner / -corner[2], (-1.5, 0.5, -1), rtol=1e-6)


@pytest.mark.parametrize(
    ("pose", "ahead"),
    [((0, 0), (0, 0, -1)), ((math.pi / 2, 0), (-1, 0, 0)), ((1, math.pi / 2), (0, 1, 0))],
)
def test_where_a_pose_looks(pose, ahead):
    assert_allclose(DepthCamera(1, 1).directions(*pose)[0, 0], ahead, atol=1e-6)


def test_a_roll_raises_the_right_side():
    assert_allclose(Lidar(4, 1).directions(roll=math.pi / 2)[0, 3], (0, 1, 0), atol=1e-6)


@pytest.mark.parametrize(
    ("sensor", "beams"),
    [(CAMERA, BEAMS), (Lidar(7, 4, pitches=(-0.9, 0.3)), lidar_beams(7, 4, -0.9, 0.3))],
)
def test_directions_broadcast_and_stay_in_numpy(sensor, beams):
    yaws, pitches = ANGLES[0, :2, None], ANGLES[1]
    directions = sensor.directions(yaws, pitches, 0.7)
    expected = [[turned(beams, yaw, pitch, 0.7) for pitch in pitches] for yaw in yaws[:, 0]]
    assert isinstance(directions, np.ndarray)
    assert_allclose(directions, expected, atol=1e-6)


def test_a_room():
    assert_sees_the_walls(read(POSITIONS, *ANGLES))


def test_a_wall_straight_ahead_has_one_depth():
    distance = read(np.tile(np.float32([7, 4, 3.5]), (5, 1)), *0 * ANGLES).distance
    assert_allclose(CAMERA.depth(np.asarray(distance)), np.full((5, 3, 4), 2.5), rtol=CLOSE)
    assert np.all(CAMERA.depth(np.full((3, 4), np.inf)) == np.inf)


def test_stops_and_an_origin_cell():
    cells = np.int32([3, 2, 1])
    stops, offsets = np.array([False, True, False, True]), POSITIONS - np.float32(cells)
    readings = jaxcore.sense(grid(), CAMERA, offsets, *ANGLES, stops=stops, origin_cell=cells)
    distance, block = to_the_walls(POSITIONS, *ANGLES)
    assert_allclose(np.asarray(readings.distance)[block != 2], distance[block != 2], rtol=CLOSE)
    assert 2 in block and 2 not in np.asarray(readings.block)


def test_poses_in_several_groups_with_a_range(monkeypatch):
    monkeypatch.setattr(
        "jaxcore.rays.poses.group_size", lambda *_: 24
    )  # the last group is half padding
    camera = DepthCamera(4, 3, max_distance=4, field_of_view=1)
    readings = jaxcore.sense(grid(), camera, POSITIONS, *ANGLES)
    distance, block = to_the_walls(POSITIONS, *ANGLES)
    assert distance.min() < 4 < distance.max()
    assert_allclose(readings.distance, np.where(distance <= 4, distance, np.inf), rtol=CLOSE)
    assert_array_equal(readings.block, block * (distance <= 4))


def test_under_jit_vmap_and_scan():
    @jax.jit
    def both_ways(grid, *poses):
        def read_one(pose):
            return jaxcore.sense(grid, CAMERA, *pose)

        return jax.vmap(read_one)(poses), jax.lax.scan(lambda _, p: (_, read_one(p)), 0, poses)[1]

    for readings in both_ways(grid(), POSITIONS, *ANGLES):
        assert_sees_the_walls(readings)


def test_the_gradient_in_the_whole_pose():
    @jax.jit
    @jax.grad
    def gradient(poses):
        distance = read(poses[:, :3], *poses[:, 3:].T).distance
        return jnp.sum(distance, where=distance < jnp.inf)

    def totals(poses):
        return to_the_walls(poses[:, :3], *poses[:, 3:].T)[0].sum(axis=(1, 2))

    poses = np.c_[POSITIONS, ANGLES.T].astype(float)
    steps = np.eye(6) * 1e-6
    expected = np.transpose([(totals(poses + s) - totals(poses - s)) / 2e-6 for s in steps])
    poses[4], expected[4] = (7, 50, 5, 0, 1.5, 0), 0  # it sees only the sky
    assert_allclose(gradient(poses.astype(np.float32)), expected, rtol=1e-3, atol=1e-3)


def test_a_pose_that_is_not_finite_reads_nothing_and_spoils_no_other():
    positions, angles = POSITIONS.copy(), ANGLES.copy()
    positions[0, 1], angles[2, 1] = np.nan, np.inf
    distance, block = map(np.asarray, read(positions, *angles))
    assert np.all(distance[:2] == np.inf) and not block[:2].any()
    assert_allclose(distance[2:], to_the_walls(POSITIONS, *ANGLES)[0][2:], rtol=CLOSE)


def test_leading_axes_broadcast():
    readings = jax.eval_shape(read, np.ones((2, 1, 3)), np.ones(5), 0.5)
    assert readings.distance.shape == readings.block.shape == (2, 5, 3, 4)
    assert (readings.distance.dtype, readings.block.dtype) == (np.float32, np.int32)


def test_no_poses():
    assert read(np.zeros((2, 0, 3))).distance.shape == (2, 0, 3, 4)


def test_equal_sensors_are_one_static_argument():
    assert len({Lidar(pitches=[0, 1]), Lidar(np.int64(360), pitches=np.array([0.0, 1.0]))}) == 1
    assert len({Lidar(max_distance=np.array(9)), Lidar(max_distance=9)}) == 1
    assert len({DepthCamera(field_of_view=np.array(1)), DepthCamera(field_of_view=1)}) == 1


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Lidar(0), ValueError, "columns must be"),
        (lambda: DepthCamera(4, 2.5), ValueError, "rows must be"),
        (lambda: Lidar(max_distance=-1), ValueError, "max_distance"),
        (lambda: Lidar(max_distance=math.nan), ValueError, "max_distance"),
        (lambda: Lidar(max_distance=[1, 2]), ValueError, "max_distance"),
        (lambda: Lidar(pitches=(-15, 15)), ValueError, "radians"),
        (lambda: Lidar(pitches=(0.5, 0)), ValueError, "lowest first"),
        (lambda: Lidar(pitches=0.5), ValueError, "two"),
        (lambda: DepthCamera(field_of_view=60), ValueError, "radians"),
        (lambda: DepthCamera(field_of_view="wide"), ValueError, "field_of_view"),
        (lambda: CAMERA.depth(np.ones((3, 1))), ValueError, r"\[\.\.\., 3, 4\]"),
        (
            lambda: jaxcore.sense(grid(), Lidar, POSITIONS),
            TypeError,
            "a Lidar, a DepthCamera or an array",
        ),
        (lambda: read(np.ones((5, 2))), ValueError, "positions must have the shape"),
        (lambda: read(POSITIONS, np.ones(4)), ValueError, "do not broadcast"),
    ],
)
def test_bad_input(make, error, message):
    with pytest.raises(error, match=message):
        make()
