"""A scene's rays, against the closed form for a room that lies far from 0."""

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import voxjax as vx

MIDDLE, HALF, SIZE = np.array([476_800.0, 5_274_500, 800]), np.array([2, 3, 1.5]), 0.05


@pytest.fixture(scope="module", params="xyz")
def room(request):
    walls = trimesh.creation.box(2 * HALF) + trimesh.creation.box(2 * HALF + 0.4)
    return vx.Scene.from_mesh(walls.apply_translation(MIDDLE), SIZE, solid=True, up=request.param)


def distance_to_walls(origins, directions):
    units = directions / np.linalg.norm(directions, axis=-1, keepdims=True)
    with np.errstate(divide="ignore"):
        return abs((np.copysign(HALF, units) - (origins - MIDDLE)) / units).min(axis=-1)


def test_rays_segments_and_sight_are_exact_at_millions_of_metres(room):
    random = np.random.default_rng(0)
    origins, directions = MIDDLE + random.uniform(-1, 1, (500, 3)), random.normal(size=(500, 3))
    hits, expected = room.raycast(origins, directions), distance_to_walls(origins, directions)
    assert_allclose(hits.distance, expected, atol=2e-6, rtol=0)
    assert_allclose(
        np.sum((hits.point - MIDDLE) * hits.normal, axis=1),
        -abs(hits.normal) @ HALF,
        atol=1e-8,
        rtol=0,
    )
    assert_array_equal(room.world.blocks_at(hits.cell), hits.block)
    assert set(hits.columns("name")["name"]) == {"solid"}
    assert_array_equal(room.raycast(origins, directions, 1.5).hit, expected <= 1.5)
    assert room.raycast(hits.point, hits.normal).distance.min() > 2.9  # a hit can start a ray
    assert room.line_of_sight(origins, hits.point).all()
    beyond = origins + 9 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    assert not room.line_of_sight(origins, beyond).any()
    assert_allclose(room.cast_segments(origins, beyond).point, hits.point, atol=1e-5, rtol=0)
    gaps = np.linalg.norm(origins[:40, None] - origins[:40], axis=-1)
    assert_array_equal(room.visibility(origins[:40], max_distance=1.2), gaps <= 1.2)
    assert room.sum_along_rays(MIDDLE, (0, 1, 0), {"solid": 2}) == pytest.approx(0.4)


def test_a_lidar_has_ross_body_frame_and_a_camera_its_optical_one(room):
    turns = Rotation.concatenate(
        [Rotation.random(5, 0), Rotation.from_euler("y", [[0], [90], [-90]], degrees=True)]
    )
    place = np.add(MIDDLE, (0.3, -0.7, 0.2))
    poses = np.tile(np.eye(4), (len(turns), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = turns.as_matrix(), place
    around, above = np.meshgrid(np.arange(12) * np.pi / 6, [0.4, 0.1, -0.2])
    ring = np.stack(
        [np.cos(around) * np.cos(above), np.sin(around) * np.cos(above), np.sin(above)], -1
    )
    right, down = np.meshgrid([-1.5, -0.5, 0.5, 1.5], [-0.5, 0.5])
    pixels = np.stack([right, down, np.ones_like(down)], axis=-1)
    for sensor, beams in (
        (vx.Lidar(12, 3, pitches=(-0.2, 0.4)), ring),
        (3 * ring, ring),
        (vx.DepthCamera(4, 2, field_of_view=np.pi / 2), pixels),
    ):
        expected = distance_to_walls(place, np.einsum("pij,rcj->prci", poses[:, :3, :3], beams))
        assert_allclose(room.sense(sensor, poses).distance, expected, atol=1e-5, rtol=0)
    near = room.sense(vx.Lidar(12, 3, 2.0), poses, details=True)
    assert 0 < near.hit.mean() < 1 and near.distance[near.hit].max() <= 2
    assert_allclose(
        np.linalg.norm(near.point[near.hit] - place, axis=1), near.distance[near.hit], atol=1e-5
    )


@pytest.mark.parametrize(
    "pose", [np.eye(3), np.diag([2, 2, 2, 1]), np.diag([1, 1, -1, 1]), np.eye(4) + np.eye(4, k=-3)]
)
def test_a_pose_that_is_not_rigid_is_refused(room, pose):
    with pytest.raises(ValueError, match="poses must"):
        room.sense(vx.Lidar(), pose)


def test_a_viewshed_has_the_rasters_pixels():
    heights = np.zeros((9, 30))
    heights[:, 10], heights[0, 0] = 2, np.nan
    seen = vx.Scene.from_heights(heights, pixel_size=2).viewshed([(1, 9, 3)])
    # From 3 m up, the wall's far edge 21 m away hides the ground up to 63 m from the eye.
    assert seen.shape == (1, 9, 30) and not seen[0, 0, 0]
    assert seen[0, 4].tolist() == [True] * 11 + [False] * 19
