"""Surveys against single rays, dense arrays and closed forms."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pipelines import DepthCamera, Lidar, Survey, World
from pipelines.device import executor
from pipelines.rays.sky import sun_path
from tests.builders.worlds import (
    AIR,
    BLOCKS,
    STONE,
    UNLOADED,
    WATER,
    random_cells,
    world_with_holes,
)
from tests.reference.sensors import camera_beams, lidar_beams, turned

LOW, SHAPE = np.array([-20, -10, 7]), (44, 50, 40)
CELLS = random_cells(3, SHAPE, holes=True)
POINTS = np.random.default_rng(0).uniform(LOW, LOW + SHAPE, (60, 3))
ANGLES = np.random.default_rng(1).uniform(-3, 3, (3, 60))
LIDAR, LIDAR_BEAMS = Lidar(9, 3, 25, (-1, 0.5)), lidar_beams(9, 3, -1, 0.5)
OPTIONS = [{}, {"stops": "fluids"}, {"through_unloaded": True}]
EYE = (0, 0, 20)
MIDSUMMER, MIDWINTER = 172, 355


@pytest.fixture(scope="module")
def world():
    return world_with_holes(CELLS, LOW)


@pytest.fixture(params=[None, 20, 130], ids=["one tile", "split rows", "whole rows"])
def tiles(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(executor, "_LARGEST_TILE", request.param)
        monkeypatch.setattr(executor, "thread_count", lambda: 3)


def plain(size=(3, 1, 3), origin=(0, 0, 0)):
    return World.from_array(np.full(size, STONE), BLOCKS, origin)


def rows_of(cells):
    return sorted(map(tuple, np.asarray(cells).tolist()))


def cast_beams(world, beams, max_distance, **options):
    directions = np.array([turned(beams, *pose) for pose in ANGLES.T])
    return world.raycast(POINTS[:, None, None], directions, max_distance, **options)


def assert_reads(readings, hits):
    assert hits.hit.any() and not hits.hit.all()
    assert_array_equal(readings.block, hits.block)
    assert_allclose(readings.distance, hits.distance, rtol=1e-3)  # float32 beams, at any slant


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_sense_equals_single_rays(world, tiles, options):
    camera = DepthCamera(6, 4, field_of_view=1.2)
    for sensor, beams in (LIDAR, LIDAR_BEAMS), (camera, camera_beams(6, 4, 1.2)):
        readings = world.sense(sensor, POINTS, *ANGLES, **options)
        assert isinstance(readings.distance, np.ndarray)
        assert_reads(readings, cast_beams(world, beams, sensor.max_distance, **options))


@pytest.mark.parametrize("options", OPTIONS[:2], ids=str)
def test_sense_on_the_device(world, options):
    readings = world.sense(LIDAR, POINTS, *map(jnp.asarray, ANGLES), **options)
    assert isinstance(readings.distance, jax.Array)
    assert_reads(readings, cast_beams(world, LIDAR_BEAMS, 25, **options))


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_the_parts_of_a_pose_broadcast(world, tiles, kind):
    places, yaws = POINTS[:4, None].astype(kind), ANGLES[0, :5]
    directions = np.array([turned(LIDAR_BEAMS, yaw, 0.3, 0) for yaw in yaws])
    hits = world.raycast(places[:, None, None], directions, 25)
    assert_reads(world.sense(LIDAR, places, yaws, 0.3), hits)
    assert_array_equal(world.sense(LIDAR, places[3, 0], yaws[2], 0.3).block, hits.block[3, 2])


def test_surveys_are_as_exact_far_from_zero():
    far = np.array([900_000_000, 0, -900_000_000])
    world = plain(origin=far)
    reading = world.sense(DepthCamera(1, 1), far + np.array([1.5, 0.5, 5.25]))
    assert reading.distance.tolist() == [[2.25]]
    beside = far + np.array([(-0.01, 0.5, -1), (0.01, 0.5, -1)])
    assert world.visibility(beside, beside + np.array([0, 0, 5])).diagonal().tolist() == [1, 0]
    assert world.viewshed(far + np.array([0.5, 2, 0.5])).value.tolist() == [True] * 9
    assert world.open_sky().value.tolist() == [1] * 9


def test_shapes_count_unless_they_are_turned_off():
    world = World.from_array([[[0], [1]]], ["air", "oak_slab[type=top]"], rules="minecraft")
    under_the_slab, up = [(-1, 1.25, 0.5), (2, 1.25, 0.5)], (0, math.pi / 2)
    for shapes, distance in (True, 1), (False, 0.5):
        reading = world.sense(DepthCamera(1, 1), (0.5, 0.5, 0.5), *up, shapes=shapes)
        assert_allclose(reading.distance, [[distance]], rtol=1e-6)
        assert world.visibility(under_the_slab, shapes=shapes)[0, 1] == shapes
        assert (world.open_sky([(0, 0, 0)], shapes=shapes).value[0] > 0) == shapes


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("reach", [math.inf, 25])
def test_visibility_equals_lines_of_sight(world, tiles, options, reach):
    is_near = np.linalg.norm(POINTS[:, None] - POINTS, axis=-1) <= reach
    expected = world.line_of_sight(POINTS[:, None], POINTS, **options) & is_near
    assert 0.02 < expected.mean() < 0.98
    assert_array_equal(world.visibility(POINTS, None, reach, **options), expected)
    seen = world.visibility(POINTS[:6].reshape(2, 3, 3), POINTS.reshape(5, 12, 3), reach, **options)
    assert_array_equal(seen, expected[:6].reshape(2, 3, 5, 12))


def test_loaded_eyes_see_each_other_by_one_ray_a_pair(world, tiles):
    eyes = POINTS[CELLS[tuple((POINTS - LOW).astype(int).T)] != UNLOADED]
    assert 30 < len(eyes) < len(POINTS)
    assert_array_equal(world.visibility(eyes), world.line_of_sight(eyes[:, None], eyes))


@pytest.mark.parametrize("kind", [np.float64, np.float32, int])
def test_a_target_on_a_face_or_at_just_the_distance_is_seen(kind):
    eye, targets = np.array((1, 5, 0), kind), np.array([(1, 1, 3), (1, 0, 1), (1, 5, 0)], kind)
    assert plain().visibility(eye, targets, 5).tolist() == [True, False, True]
    assert plain().visibility(eye, targets, 1e300).tolist() == [True, False, True]
    assert plain().visibility(eye, targets, 4.99).tolist() == [False, False, True]
    assert plain().visibility(eye, targets, 0).tolist() == [False, False, True]


def floors_of(cells, covered, box=None):
    is_ground = (cells > AIR) & (cells != WATER)
    is_floor = is_ground & ~np.pad(is_ground[:, 1:], ((0, 0), (0, 1), (0, 0)))
    floors = np.argwhere(is_floor) + LOW
    if box:
        floors = floors[np.all((floors >= box[0]) & (floors < box[1]), axis=1)]
    highest = {(x, z): (x, y, z) for x, y, z in floors.tolist()}  # they come lowest first
    return rows_of(floors if covered else list(highest.values()))


@pytest.mark.parametrize("covered", [False, True])
@pytest.mark.parametrize("box", [None, ((-7, -3, 0), (9, 32, 35)), ((-99, 0, 20), (99, 1, 99))])
def test_the_surface_equals_that_of_a_dense_array(world, box, covered):
    expected = floors_of(CELLS, covered, box)
    assert expected and rows_of(world.surface(box, covered=covered)) == expected


def test_uniform_sections_have_a_surface_only_on_top():
    assert plain((32, 64, 32)).surface(covered=True)[:, 1].tolist() == [63] * 1024


def test_the_surface_follows_every_kind_of_edit():
    world = plain((1, 3, 1))
    for edit, heights in [
        (lambda: world.surface().fill(9), [2]),
        (lambda: world.set_blocks((0, 2, 0), WATER), [1]),
        (lambda: world.load([[[STONE]]], (0, 31, 0)), [31]),
        (lambda: world.fill((0, 32, 0), (1, 40, 1), "brick"), [39]),
        (lambda: world.paste(plain((1, 1, 1)), (0, 70, 0)), [70]),
        (lambda: world.unload((0, 35, 0), (1, 99, 1)), [34]),
        (lambda: world.unload(*world.bounds), []),
    ]:
        edit()
        assert world.surface()[:, 1].tolist() == heights
        assert world.open_sky().value.tolist() == [1] * len(heights)


@pytest.mark.parametrize("height", [0, 1.7])
def test_a_viewshed_equals_lines_of_sight(world, tiles, height):
    survey = world.viewshed(POINTS[:3], max_distance=30, height=height)
    targets = survey.cell + np.array([0.5, 1 + height, 0.5])
    is_near = np.linalg.norm(targets - POINTS[:3, None], axis=-1) <= 30
    assert rows_of(survey.cell) == floors_of(CELLS, covered=False) and survey.value.any()
    assert_array_equal(survey.value, world.line_of_sight(POINTS[:3, None], targets) & is_near)


def test_the_ground_behind_a_wall_is_hidden_as_similar_triangles_say():
    ids = np.zeros((30, 8, 1), int)
    ids[:, 0], ids[5, :4] = STONE, STONE
    # From 5 above the ground, over an edge that is 3 high and 5.5 away, to x = 0.5 + 13.75.
    seen = World.from_array(ids, BLOCKS).viewshed((0.5, 6, 0.5), height=0).map()
    assert np.flatnonzero(seen[:, 0] == 0).tolist() == list(range(6, 14))


@pytest.mark.parametrize(("width", "depth"), [(1, 1), (5, 2), (3, 6), (9, 1)])
def test_the_sky_from_the_bottom_of_a_square_pit(width, depth):
    world = plain((width + 2, depth + 1, width + 2))
    world.fill((1, 1, 1), (width + 1, depth + 1, width + 1), AIR)
    solid_angle = 4 * math.asin(width**2 / (width**2 + 4 * depth**2))  # of a pyramid's tip
    middle = 1 + width // 2
    survey = world.open_sky([(middle, 0, middle), (0, depth, 0), (0, 0, 0)], samples=4000)
    assert_allclose(survey.value, [solid_angle / (2 * math.pi), 1, 0], atol=0.003)


@pytest.mark.parametrize(
    ("latitude", "day", "hours"),
    [
        (0, MIDSUMMER, 12),
        (60, None, 12),
        # FAO Irrigation and Drainage Paper 56 works out 3 September at 20 degrees south.
        (-20, 246, 11.7),
        (70, MIDSUMMER, 24),
        (70, MIDWINTER, 0),
        (-90, MIDWINTER, 24),
    ],
)
def test_the_length_of_the_day(latitude, day, hours):
    assert_allclose(plain().sun_hours(latitude=latitude, day=day).value, hours, atol=0.05)


def test_the_sun_rises_in_the_east_and_stands_in_the_south_at_noon():
    (morning, noon, evening), _ = sun_path(math.radians(50), MIDSUMMER, 3)
    height = math.radians(90 - 50 + 23.44)
    assert_allclose(noon, (0, math.sin(height), math.cos(height)), atol=1e-3)
    assert morning[0] > 0.5 and evening[0] < -0.5


def test_the_sun_in_a_trench_that_runs_north():
    world = plain((5, 3, 1))
    world.fill((1, 1, 0), (4, 3, 1), AIR)
    hours = 12 * 2 * math.atan(1.5 / 2) / math.pi
    assert_allclose(world.sun_hours([(2, 0, 0)], samples=1200).value, hours, atol=0.02)


@pytest.mark.parametrize(("latitude", "shaded"), [(45, [2, 3, 4]), (-45, [6, 7, 8])])
def test_a_long_wall_shades_the_side_towards_the_pole(latitude, shaded):
    """At an equinox the edge of its shadow stays at its height times the latitude's tangent."""
    world = plain((201, 1, 11))
    world.fill((0, 1, 5), (201, 4, 6), STONE)
    hours = world.sun_hours([(100, 0, z) for z in range(11)], latitude=latitude, samples=12).value
    assert hours.tolist() == [0 if z in (5, *shaded) else 12 for z in range(11)]


@pytest.mark.parametrize("stops", [None, "fluids"])
def test_sun_hours_equal_single_rays(world, tiles, stops):
    cells, hour_angles = world.surface(covered=True)[::50], np.radians(np.arange(-82.5, 90, 15))
    east, high = -np.sin(hour_angles), np.cos(hour_angles)
    suns = np.c_[east, high * math.cos(math.radians(35)), high * math.sin(math.radians(35))]
    tops = cells[:, None] + np.array([0.5, 1, 0.5])
    hours = 12 - world.raycast(tops, suns, stops=stops, through_unloaded=True).hit.sum(axis=1)
    assert len(set(hours)) > 3
    found = world.sun_hours(cells, latitude=35, samples=12, stops=stops)
    assert_allclose(found.value, hours, atol=1e-5)


def test_a_map_shows_the_highest_cell_of_each_column():
    cells = np.int32([(-3, 1, 5), (-3, 9, 5), (-3, 4, 5), (-2, 0, 7)])
    one = [[2, np.nan, np.nan], [np.nan, np.nan, 4]]
    values = np.array([[1, 2, 3, 4], [2, 4, 6, 8]])
    assert_array_equal(Survey(cells, values).map(), [one, np.multiply(one, 2)])
    with pytest.raises(ValueError, match="too far apart"):
        Survey(cells * 10**8, values).map()


def test_empty_batches(world):
    none, cells = np.zeros((0, 3)), np.zeros((0, 3), int)
    assert world.sense(LIDAR, none).distance.shape == (0, 3, 9)
    assert world.sense(LIDAR, EYE, np.zeros((2, 0))).block.shape == (2, 0, 3, 9)
    assert world.visibility(none).shape == (0, 0)
    assert world.visibility(none, POINTS).shape == (0, 60)
    assert world.visibility(POINTS, none).shape == (60, 0)
    assert world.surface(((0, 0, 20), (9, 0, 30))).shape == (0, 3)
    assert world.viewshed(POINTS, cells).map().shape == (60, 0, 0)
    assert world.viewshed(none, [(0, 0, 0)]).map().shape == (0, 1, 1)
    assert world.sun_hours(cells).value.shape == world.open_sky(cells).value.shape == (0,)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (lambda w: w.sense(LIDAR, (0, math.nan, 0)), r"positions\[1\] must be finite"),
        (lambda w: w.sense(LIDAR, EYE, roll=[0, math.inf]), r"roll\[1\] must be finite"),
        (lambda w: w.sense(LIDAR, POINTS, [0, 1]), "do not broadcast"),
        (lambda w: w.sense(LIDAR, EYE, stops="walls"), "stops must be"),
        (lambda w: w.sense(LIDAR, EYE, backend="abacus"), "abacus"),
        (lambda w: w.visibility((0, 0)), "eyes must have the shape"),
        (lambda w: w.visibility(EYE, (0, 0, 2e9)), r"targets\[2\] must be within"),
        (lambda w: w.visibility(EYE, EYE, -1), "max_distance must be one number"),
        (lambda w: w.visibility(EYE, EYE, [1, 2]), "max_distance must be one number"),
        (lambda w: w.surface((0, 0, 0)), "two corners"),
        (lambda w: w.viewshed(EYE, [(0.5, 0, 0)]), "integers"),
        (lambda w: w.viewshed(EYE, height=-1), "height must be"),
        (lambda w: w.sun_hours(latitude=91), "latitude must be"),
        (lambda w: w.sun_hours(latitude=math.nan), "latitude must be"),
        (lambda w: w.sun_hours(day=0), "day must be"),
        (lambda w: w.sun_hours(day="May"), "day must be"),
        (lambda w: w.open_sky(samples=0), "samples must be"),
        (lambda w: w.open_sky(samples=2.5), "samples must be"),
        (lambda w: w.open_sky([(0, 0, 2**40)]), "must be within"),
        (lambda w: w.open_sky(np.int32([(0, 0, -(2**31))])), "must be within"),
        (lambda w: w.open_sky(np.zeros((2, 2, 3), int)), r"\[cell, 3\]"),
    ],
)
def test_bad_input(world, query, message):
    with pytest.raises(ValueError, match=message):
        query(world)


def test_only_a_sensor_can_be_read(world):
    with pytest.raises(TypeError, match="a Lidar, a DepthCamera or an array of beams, not str"):
        world.sense("lidar", EYE)


@pytest.mark.parametrize("on_device", [False, True])
def test_a_scan_can_give_the_cells_that_its_points_lie_on(backend, on_device):
    """A point on a face that looks up an axis floors into the air in front of it."""
    ids = np.pad(np.zeros((6, 3, 6), int), 1, constant_values=1)
    room, eye = World.from_array(ids, ["air", "stone"]), np.float32([3.3, 2.2, 4.1])
    given = jax.numpy.asarray(eye) if on_device else eye
    scan = room.sense(Lidar(24, 5, pitches=(-1, 1)), given, details=True, backend=backend)
    cells, normals, points = map(np.asarray, (scan.cell, scan.normal, scan.point))
    assert cells.shape == (5, 24, 3) and np.all(room.blocks_at(cells) == 1)
    assert np.all(room.blocks_at(cells + normals.astype(int)) == 0)
    assert np.all(((points - cells - 0.5) * normals).sum(axis=-1) == 0.5)
    assert np.allclose(np.linalg.norm(points - eye, axis=-1), scan.distance, rtol=1e-5)
    assert set(scan.columns("name")["name"]) == {"stone"}
