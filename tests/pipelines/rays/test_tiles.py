"""Rays that make a picture get a head start from scouts. That must change no bit of any hit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxcore
from pipelines import Block, DepthCamera, Lidar, Shape, World

pytestmark = pytest.mark.skipif(
    "native" not in jaxcore.available_backends(), reason="only the native kernels have scouts"
)

BLOCKS = [
    "air",
    "stone",
    Block("ramp", shape=Shape("wedge"), rotation=1),
    Block("eave", shape=Shape("iwedge")),
    Block("water", fluid="water", empty=True),
]
FAR = 30_000_000


def speckled_world(seed, density, origin, has_tree):
    """Single blocks in open air, which slip between scouts if anything does."""
    random = np.random.default_rng(seed)
    shape = random.integers(70, 150, 3)
    ids = random.integers(1, len(BLOCKS), shape) * (random.random(shape) < density)
    world = World.from_array(ids, BLOCKS, origin=origin)
    hole = np.add(origin, random.integers(0, 60, 3))
    world.unload(hole, hole + random.integers(1, 40, 3))
    if has_tree:
        world.load([[[1]]], np.add(origin, 3000))
    return world, shape


WORLDS = [
    (*speckled_world(seed, density, origin, has_tree), origin)
    for seed, (density, origin, has_tree) in enumerate(
        [
            (2e-4, (0, 0, 0), False),
            (2e-3, (-37, 5, 18), False),
            (5e-5, (FAR + 1, -62, -FAR + 2), False),
            (5e-4, (3, 2, 1), True),
        ]
    )
]


def assert_same_bits(found, expected):
    for name in expected._fields:
        assert getattr(found, name).tobytes() == getattr(expected, name).tobytes(), name


@settings(max_examples=120)
@given(
    scene=st.sampled_from(WORLDS),
    seed=st.integers(0, 2**32),
    pixel=st.sampled_from([2e-4, 1e-3, 2e-3, 4e-3, 9e-3]),
    is_on_lattice=st.booleans(),
    options=st.fixed_dictionaries(
        {
            "through_unloaded": st.booleans(),
            "seal_diagonals": st.booleans(),
            "stops": st.sampled_from([None, ("blocks", "fluids")]),
            "max_distance": st.sampled_from([np.inf, 90.0]),
        }
    ),
)
def test_a_picture_has_the_bits_of_single_rays(scene, seed, pixel, is_on_lattice, options):
    (world, shape, origin), random = scene, np.random.default_rng(seed)
    columns, rows = random.integers(40, 140, 2).tolist()
    eye, target = random.uniform(-0.7, 1.7, 3) * shape, random.uniform(0, 1, 3) * shape
    (x, y, z) = target - eye
    angles = np.array([np.arctan2(-x, -z), np.arctan2(y, np.hypot(x, z)), random.uniform(0, 7)])
    if is_on_lattice:  # many rays then pass through edges and corners
        eye, angles = eye.round(), (angles / (np.pi / 4)).round() * (np.pi / 4)
    beams = DepthCamera(columns, rows, field_of_view=pixel * rows).directions(*angles)
    beams = (beams * 4096).round() if is_on_lattice else beams
    assert_same_bits(
        world.raycast(eye + origin, beams, backend="native", **options),
        world.raycast(eye + origin, beams, backend="scalar", **options),
    )


@pytest.mark.parametrize("distance", [30, 110, 230, 450])
def test_a_lone_block_is_seen_however_it_lies_between_the_scouts(distance):
    """It stands at the edge of the world, so that scouts pass it outside."""
    world = World.from_array([[[1]]], BLOCKS, origin=(5, 6, 9))
    camera, random = DepthCamera(64, 64, field_of_view=0.08), np.random.default_rng(distance)
    for yaw, pitch, roll in random.uniform(-3, 3, (40, 3)):
        eye = random.uniform((5, 6, 9), (6, 7, 10)) - distance * jaxcore.look_direction(yaw, pitch)
        beams = camera.directions(yaw, pitch, roll)
        found = world.raycast(eye, beams, backend="native")
        assert_same_bits(found, world.raycast(eye, beams, backend="scalar"))
        assert found.hit.any()


def test_rays_that_are_not_valid_spoil_none_of_their_neighbours():
    world, shape, _ = WORLDS[1]
    beams = np.float32(DepthCamera(64, 64, field_of_view=0.1).directions())
    for place, odd in enumerate([np.nan, np.inf, 0, 1e-44, 1e30, -1, 1e-30]):
        beams[9 * place + 3, 9 * place + 2] *= np.float32(odd)
    eye = np.float32([5, 40, shape[2] + 30])
    found, expected = (
        jaxcore.cast_rays(world.grid, eye, beams, backend=name) for name in ("native", "scalar")
    )
    assert np.array_equal(found.status, expected.status) and np.any(found.hit)
    assert np.array_equal(found.distance, expected.distance)


@pytest.mark.parametrize(
    "sensor",
    [DepthCamera(67, 45, field_of_view=0.1), Lidar(1500, 11, 80, (-0.4, -0.35)), DepthCamera(3, 2)],
    ids=["camera", "lidar", "fewer beams than lanes"],
)
@pytest.mark.parametrize("scene", WORLDS[1:3], ids=["near 0", "far out"])
@pytest.mark.parametrize("backend", ["native", "scalar"])
def test_a_sensor_reads_the_bits_of_its_beams_as_single_rays(sensor, scene, backend):
    (world, shape, origin), random = scene, np.random.default_rng(0)
    eyes, angles = origin + random.uniform(0.3, 0.7, (7, 3)) * shape, random.uniform(-3, 3, (3, 7))
    beams = sensor.directions(*angles)
    expected = world.raycast(eyes[:, None, None], beams, sensor.max_distance, backend="scalar")
    found = world.sense(sensor, eyes, *angles, details=True, backend=backend)
    assert_same_bits(found, expected)
    assert_same_bits(expected, world.sense(sensor, eyes, *angles, backend=backend))
