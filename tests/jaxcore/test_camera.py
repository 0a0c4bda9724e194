"""What `render` shows: fluids, glass and boxes, in the same colours on every back end."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxcore
from jaxcore import Box, DepthCamera
from pipelines import World, draw
from pipelines.pictures.camera import Camera
from pipelines.pictures.render import render as paint_picture

NAMES = ["air", "stone", "lava", "water", "glass", "oak_slab[type=bottom]", "torch", "barrier"]
STONE, LAVA, WATER, GLASS, SLAB, TORCH, BARRIER = range(1, 8)
CAMERA, EYE, DOWN = DepthCamera(21, 15), np.float32([8.3, 9.2, 8.4]), -np.pi / 2


def pool(block, depth=1):
    ids = np.zeros((16, 12, 16), int)
    ids[:, :4] = STONE
    ids[3:13, 4 - depth : 4, 3:13] = block
    world = World.from_array(ids, NAMES, rules="minecraft")
    world.relight()
    return world


@functools.cache
def jumble():
    random = np.random.default_rng(0)
    ids = random.integers(1, len(NAMES), (20, 14, 20)) * (random.random((20, 14, 20)) < 0.1)
    ids[:, 0] = STONE
    world = World.from_array(ids, NAMES, rules="minecraft")
    world.unload((0, 0, 0), (5, 5, 5))
    world.relight()
    return world


@pytest.mark.parametrize("fluid", [LAVA, WATER])
def test_an_agent_sees_a_pool_in_the_colours_of_a_picture(backend, fluid):
    world = pool(fluid)
    frame = jaxcore.render(
        world.grid, CAMERA, EYE, pitch=DOWN, light=world.light_grid, shadows=True, backend=backend
    )
    view = {"eye": EYE, "target": EYE - (0, 1, 0), "size": (21, 15), "field_of_view": np.pi / 3}
    middle, picture = np.s_[4:-4, 7:-7], draw.scene(world, **view).pixels
    assert np.all(np.asarray(frame.block)[middle] == fluid)
    assert_allclose(np.asarray(frame.depth)[middle], EYE[1] - 4, rtol=1e-5)
    assert_allclose(np.asarray(frame.colour)[middle] * 255, picture[middle], atol=1)
    red, _, blue = picture[7, 10].astype(int)
    assert red - blue > 100 if fluid == LAVA else blue - red > 30


def test_a_lit_face_has_the_colour_that_the_formula_gives(backend):
    """Stone's top under the open sky, in a cell whose speckle is 0.88."""
    world = World.from_array([[[1], [0]]], ["air", "stone"])
    colour = world.render(DepthCamera(1, 1), (0.5, 2, 0.5), pitch=DOWN, backend=backend).colour
    light = np.array([0.4, 0.47, 0.62]) + 0.6 * np.array([0.8, 0.68, 0.5]) + 0.012
    linear = 0.88 * (np.array([130, 130, 134]) / 255) ** 2.2 * light
    assert_allclose(colour[0, 0], (linear / np.sqrt(1 + 0.6 * linear**2)) ** (1 / 2.2), rtol=1e-4)


def test_a_diver_sees_the_bed_and_nobody_sees_a_barrier(backend):
    diver = pool(WATER, depth=3).render(CAMERA, (8.3, 3.5, 8.4), pitch=DOWN, backend=backend)
    assert np.all(diver.block == STONE) and np.allclose(diver.depth, 2.5)
    fenced = pool(BARRIER)
    assert fenced.render(CAMERA, EYE, pitch=DOWN, backend=backend).block[7, 10] == STONE
    aimed_at = pool(LAVA).render(CAMERA, EYE, pitch=DOWN, stops="blocks", backend=backend)
    assert np.all(aimed_at.block == STONE)


@pytest.mark.parametrize("name", [n for n in jaxcore.available_backends() if n != "portable"])
def test_the_twins_give_the_same_frames_and_pictures(name):
    world, random = jumble(), np.random.default_rng(1)
    eyes, angles = random.uniform(1, 13, (6, 3)), random.uniform(-2, 2, (3, 6))
    low = random.uniform(0, 14, (6, 9, 3))
    given = {"boxes": (low, low + random.uniform(0, 2, low.shape)), "daylight": 0.7}
    given |= {"box_colours": random.random((9, 3)), "shadows": True}
    found, expected = (
        world.render(CAMERA, eyes, *angles, **given, backend=each) for each in (name, "portable")
    )
    assert set(range(BARRIER)) <= set(np.unique(expected.block)) and expected.block.min() < -3
    for field in ("cell", "block", "normal"):
        assert_array_equal(getattr(found, field), getattr(expected, field))
    assert_allclose(found.depth, expected.depth, rtol=1e-5)
    assert_allclose(found.colour, expected.colour, atol=1e-4)

    camera = Camera(np.array([-6.1, 17.2, -5.3]), np.array([10.0, 3, 10]), DepthCamera(40, 30))
    found, expected = (paint_picture(world, camera, 0.5, each) for each in (name, "portable"))
    assert np.abs(found.pixels.astype(int) - expected.pixels).max() <= 1
    assert_allclose(found.distance, expected.distance, rtol=1e-5)


def test_a_fine_frame_has_the_hits_of_single_rays_and_bytes_round_its_floats():
    world, camera = jumble(), DepthCamera(75, 51, field_of_view=0.2)
    pose = (-30, 40, -35), -2.4, -0.55
    frame = world.render(camera, *pose, shapes=False)
    seen = [name != "barrier" for name in NAMES]
    hits = world.raycast(
        pose[0], camera.directions(*pose[1:]), stops=seen, shapes=False, through_unloaded=True
    )
    assert_array_equal(frame.cell, hits.cell)
    assert_array_equal(frame.depth, camera.depth(hits.distance))
    in_bytes = world.render(camera, *pose, shapes=False, dtype=np.uint8).colour
    assert in_bytes.dtype == np.uint8 and np.abs(in_bytes - frame.colour * 255).max() < 0.51


def test_boxes_hide_and_are_hidden_and_take_the_light_around_them(backend):
    ids = np.pad(np.zeros((30, 5, 9), int), 1, constant_values=STONE)
    ids[2, 1, 2], far = TORCH, np.array([10**7, 0, 0])
    cave = World.from_array(ids, NAMES, origin=far, rules="minecraft")
    cave.relight()
    # By the torch, far from it, in the wall, around the second eye, and dead.
    lows = np.array([(3, 1, 3), (27, 1, 3), (3, 1, -1), (27, 1, 7), (np.nan, 1, 3)]) + far
    eyes = np.array([(3.5, 2, 7.5), (27.5, 2, 7.5)]) + far
    boxes, green = Box(lows, np.add(lows, (1, 2, 1))), (0, 255, 0)
    frames = cave.render(CAMERA, eyes, boxes=boxes, box_colours=green, backend=backend)
    assert [set(frame.ravel()) - {STONE, TORCH} for frame in frames.block] == [{-1}, {-2}]
    middle = frames[:, 7, 10]
    assert_allclose(middle.depth, 3.5)
    assert middle.normal.tolist() == [[0, 0, 1]] * 2
    assert middle.cell.tolist() == [[10**7 + 3, 2, 4], [10**7 + 27, 2, 4]]
    assert middle.colour[0, 1] > 0.7 > 0.2 > middle.colour[1, 1] and not middle.colour[:, ::2].any()


def test_under_vmap_each_pose_has_its_own_boxes_and_depth_has_a_gradient():
    grid, camera = pool(STONE).grid, DepthCamera(3, 3, field_of_view=0.1)

    def depth(eye, top):
        box = Box(jnp.float32([7, 4, 7]), jnp.float32([10, 0, 10]).at[1].set(top))
        return jaxcore.render(grid, camera, eye, pitch=DOWN, boxes=box).depth[1, 1]

    assert_allclose(jax.vmap(depth, (None, 0))(EYE, jnp.float32([3, 5, 7])), [5.2, 4.2, 2.2], 1e-5)
    assert_allclose(jax.grad(depth)(EYE, np.float32(3)), (0, 1, 0), atol=1e-5)


@pytest.mark.parametrize(
    ("error", "words", "given"),
    [
        (ValueError, "float32 or uint8", {"dtype": np.int32}),
        (ValueError, "needs boxes", {"box_colours": (1, 2, 3)}),
        (TypeError, r"pair \(low, high\)", {"boxes": np.zeros((2, 2, 3))}),
        (ValueError, "floats from 0 to 1", {"boxes": (EYE, EYE), "box_colours": (255.0, 0, 0)}),
        (ValueError, "broadcast", {"boxes": (np.ones((2, 3)), np.ones((3, 3)))}),
    ],
)
def test_bad_arguments_are_named(error, words, given):
    with pytest.raises(error, match=words):
        jaxcore.render(pool(STONE).grid, CAMERA, EYE, **given)
