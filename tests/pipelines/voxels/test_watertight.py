"""Nothing tunnels through a wall, or leaks through the seam between two shaped blocks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines import Block, Controls, Part, Players, Shape, World
from pipelines.voxels.shape import rotation_matrix

COUNT = 3000
SIDE = 8
MIDDLE = np.full(3, SIDE / 2)

_TILT = [(1, 0, 0, 0), (0.2, 1, 0, 0.3), (0, 0, 1, 0)]
_SQUARE = np.array([(0, 0.4, 0), (1, 0.4, 0), (1, 0.4, 1), (0, 0.4, 1)])
_ROUNDED = [(0.99998, 0, 0, 1e-5), (0, 1, 0, 0), (0, 0, 0.99998, 1e-5)]

# Floors whose cells meet without a gap, whichever lie side by side: all reach y = 0.4.
FLOORS = [
    Shape("aabb", [(0, 0, 0, 1, 0.5, 1)]),
    Shape("aabb", [(0, 0.3, 0, 0.3, 0.41, 1), (0.3, 0.39, 0, 1, 0.7, 1)]),
    Shape("aabb", [Part.of_mesh(_SQUARE[[(0, 1, 2), (0, 2, 3)]])]),
    Shape("aabb", [Part((0, 0.1, 0), (1, 0.6, 1), _ROUNDED)]),
    Shape("obb", [Part((-1, -0.15, -1), (2, 0.15, 2), _TILT)]),
    Shape(),
]


def turned(rotation, points):
    return (points - MIDDLE) @ rotation_matrix(rotation).T + MIDDLE


def world_of(cells, rotation, origin):
    """Takes a shape for each cell, and turns the whole by one of the block rotations."""
    shapes = list(dict.fromkeys(cells.values()))
    ids = np.zeros((SIDE,) * 3, np.uint16)
    places = np.floor(turned(rotation, np.array(list(cells)) + 0.5)).astype(int)
    ids[tuple(places.T)] = [1 + shapes.index(shape) for shape in cells.values()]
    blocks = [Block("wall", shape=shape, rotation=rotation) for shape in shapes]
    return World.from_array(ids, ["air", *blocks], origin)


def floor(random):
    """Returns the cells, points on and near their seams, and the normal of the wall."""
    cells = {(x, 3, z): FLOORS[random.integers(len(FLOORS))] for x, z in np.ndindex(SIDE, SIDE)}
    aims = near_seams(random)
    aims[:, 1] = 3 + random.choice([0.4, 0.4, 0.41, 0.5, 0.39], COUNT)
    return cells, aims, np.array([0, 1, 0])


def ramp(random):
    """Wedges that meet only at their tips, with nothing beneath them."""
    cells = {(x, n, n): Shape("wedge") for x, n in np.ndindex(SIDE, SIDE)}
    aims = near_seams(random)
    aims[:, 1] = aims[:, 2]
    return cells, aims, np.array([0, 1, -1]) / np.sqrt(2)


def near_seams(random):
    seams = random.integers(3, 6, (COUNT, 3)) + random.choice([0, 0, 0, 0.3, 0.5], (COUNT, 3))
    misses = random.standard_normal((COUNT, 3)) * 10.0 ** random.uniform(-9, -4, (COUNT, 3))
    return seams + misses * (random.random((COUNT, 3)) < 0.6)


def crossing(random, normal):
    """Directions that go through the wall steeply, from either side. Half are on a lattice."""
    directions = random.uniform(-1, 1, (COUNT, 3))
    directions[::2] = np.round(directions[::2] * 2) / 2
    along = directions @ normal
    push = np.where(along < 0, -1, 1)[:, None] * np.sign(normal)
    return directions + push * (abs(along) < 0.7)[:, None]


scenes = given(
    build=st.sampled_from([floor, ramp]),
    rotation=st.integers(0, 63),
    origin=st.sampled_from([(0, 0, 0), (-7, -3, 29), (30_000_000, 250, -30_000_000)]),
    seed=st.integers(0, 2**32),
)


@scenes
@settings(max_examples=25)
def test_no_ray_passes_a_seam(backend, build, rotation, origin, seed):
    random = np.random.default_rng(seed)
    cells, aims, normal = build(random)
    directions = crossing(random, normal)
    starts = aims - directions * random.choice([1, 1.37, 40], (COUNT, 1))
    starts, directions = turned(rotation, starts) + origin, directions @ rotation_matrix(rotation).T
    world = world_of(cells, rotation, origin)
    hits = world.raycast(starts, directions, seal_diagonals=True, backend=backend)
    assert starts[~hits.hit].tolist() == []


@scenes
@settings(max_examples=15)
def test_no_grenade_passes_a_seam_at_any_speed(build, rotation, origin, seed):
    random = np.random.default_rng(seed)
    cells, aims, normal = build(random)
    directions = crossing(random, normal)
    starts = turned(rotation, aims - directions * 1.25)
    velocities = directions @ rotation_matrix(rotation).T * random.choice([1.7, 3, 1e4], (COUNT, 1))
    world = world_of(cells, rotation, origin)
    after = world.step_grenades(starts + origin + (0, 0.07, 0), velocities)
    assert after.hit.all()


@pytest.fixture(scope="module")
def cage():
    """A room of thin panels of every sort, from 1.4 to 6.6 at most, with wedges inside."""
    random = np.random.default_rng(0)
    ids, blocks = np.zeros((SIDE,) * 3, np.uint16), [Block("air")]
    for axis, side in np.ndindex(3, 2):
        inward = np.eye(3)[axis] * (1 - 2 * side)
        rotation = next(n for n in range(64) if np.array_equal(rotation_matrix(n)[:, 1], inward))
        blocks += [Block("panel", shape=shape, rotation=rotation) for shape in FLOORS]
        panels = random.integers(len(blocks) - len(FLOORS), len(blocks), (6, 6))
        np.moveaxis(ids[1:7, 1:7, 1:7], axis, 0)[-side] = panels
    rim = sum(np.isin(along, (1, 6)) for along in np.indices(ids.shape)) > 1
    ids[rim], ids[2, 2, 2:6] = len(FLOORS), len(blocks)
    return World.from_array(ids, [*blocks, Block("ramp", shape=Shape("wedge"))])


def assert_caged(points):
    assert points.min() > 1.3 and points.max() < 6.7


@given(seed=st.integers(0, 2**32), precision=st.sampled_from([np.float32, np.float64]))
@settings(max_examples=6)
def test_grenades_stay_in_a_cage_and_never_stick(cage, seed, precision):
    random = np.random.default_rng(seed)
    starts = random.uniform(3.1, 5.9, (256, 3)).astype(precision)
    velocities = random.standard_normal((256, 3)) * 10.0 ** random.uniform(-2, 2, (256, 1))
    flight = cage.step_grenades(starts, velocities, ticks=600)
    assert_caged(flight.position - (0, 0.07, 0))
    assert flight.hit[-100:].any(axis=0).mean() > 0.9
    assert np.all(flight.normal[flight.hit].any(axis=-1))


@given(seed=st.integers(0, 2**32))
@settings(max_examples=10)
def test_players_stay_in_a_cage_whatever_their_size_and_speed(cage, seed):
    random = np.random.default_rng(seed)
    scales = random.choice([0.01, 0.25, 1, 2], 64)
    players = Players.at(random.uniform(3.6, 4.7, (64, 3)))
    for _ in range(8):
        shoves = random.standard_normal((64, 3)) * 10.0 ** random.uniform(-2, 1.5, (64, 1))
        controls = Controls(random.uniform(-3, 3, 64), 1.0, 0.0, random.random((30, 64)) < 0.2)
        walk = cage.step_players(players._replace(velocity=shoves), controls, scales, ticks=30)
        assert_caged(walk.position)
        assert not cage.collide_players(walk.position, scales).hit.any()
        players = Players(*(field[-1] for field in walk))
