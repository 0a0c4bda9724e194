"""Every back end against the plain float64 walk, on worlds with every kind of awkwardness."""

import functools
import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from jaxcore import Hits, available_backends
from pipelines import RayStatus, walk_cells
from pipelines.voxels import section_map
from tests.builders.worlds import BLOCKS, UNLOADED, random_cells, world_of_parts, world_with_holes
from tests.reference import rays as reference

SHAPE = (70, 45, 67)
LOWS = [(0, 0, 0), (-37, -20, -64), (29_999_990, -30_000_011, 999_999_000)]


@functools.cache
def scene(number):
    cells = random_cells(number, SHAPE, holes=number > 0)
    return cells, LOWS[number], world_with_holes(cells, LOWS[number])


def tied_rays(seed, low, shape, count=1200):
    """On a coarse lattice, so that edges, corners, faces and -0.0 are the rule."""
    random = np.random.default_rng(seed)
    grain = random.choice([1, 2, 8], (count, 1))
    origins = np.round(random.uniform(-6, np.add(shape, 6), (count, 3)) * grain) / grain + low
    largest = random.choice([1, 1, 3, 49], (count, 1))
    directions = random.integers(0, largest + 1, (count, 3)) * random.choice(
        [-1.0, 1.0], (count, 3)
    )
    directions[~directions.any(axis=1)] = (-0.0, -1, 0)
    return origins, directions, random.choice([math.inf, math.inf, 0, 2, 7.5, 30], count)


def free_rays(seed, low, shape, count=1200):
    random = np.random.default_rng(seed)
    origins = random.uniform(-20, np.add(shape, 20), (count, 3)).astype(np.float32) + np.float64(
        low
    )
    lengths = 10.0 ** random.integers(-12, 20, (count, 1))
    directions = (random.standard_normal((count, 3)) * lengths).astype(np.float32)
    return origins, directions, np.where(random.random(count) < 0.5, math.inf, 25.3)


def assert_matches_reference(hits, cells, low, mask, rays, **options):
    rows = zip(*(field.tolist() for field in rays), strict=True)
    for number, ray in enumerate(rows):
        expected = reference.cast(cells, low, mask, *ray, **options)
        found = (
            RayStatus(hits.status[number]).name.lower(),
            *(tuple(field[number].tolist()) for field in (hits.cell, hits.normal)),
        )
        assert found == (expected.status, tuple(expected.cell), tuple(expected.normal)), ray
        assert hits.block[number] == expected.block, ray
        # float32 has 7 digits, and no distance here is much above 100.
        assert hits.distance[number] == pytest.approx(expected.distance, abs=1e-4), ray
        assert hits.point[number] == pytest.approx(expected.point or ray[0], abs=1e-4, rel=0), ray


@pytest.mark.parametrize("make_rays", [tied_rays, free_rays])
@pytest.mark.parametrize("number", range(len(LOWS)))
@pytest.mark.parametrize("options", [{}, {"through_unloaded": True, "seal_diagonals": True}])
def test_rays_match_the_reference(backend, make_rays, number, options):
    cells, low, world = scene(number)
    rays = make_rays(number, low, SHAPE)
    hits = world.raycast(*rays, backend=backend, **options)
    assert_matches_reference(hits, cells, low, world.stop_mask("blocks"), rays, **options)
    assert set(hits.status) >= {RayStatus.HIT, RayStatus.OUT_OF_RANGE, RayStatus.LEFT_WORLD}


@pytest.mark.parametrize(
    ("stops", "names"),
    [
        ("fluids", {"water"}),
        (("blocks", "fluids"), {block.name for block in BLOCKS[1:]}),
        (lambda block: "leaves" in block.name, {"leaves", "glowing_leaves"}),
        (lambda block: block.name != "stone", {block.name for block in BLOCKS[2:]}),
        (np.arange(len(BLOCKS)) < 2, {"stone"}),
    ],
)
def test_choice_of_stops_matches_the_reference(backend, stops, names):
    cells, low, world = scene(1)
    rays = tied_rays(7, low, SHAPE, 400)
    mask = [block.name in names for block in BLOCKS]
    assert_matches_reference(world.raycast(*rays, stops, backend=backend), cells, low, mask, rays)


def test_sealed_gaps_in_dense_rubble_match_the_reference(backend):
    cells = (np.random.default_rng(3).random((36, 12, 12)) < 0.35).astype(int)
    rays = tied_rays(3, (0, 0, 0), cells.shape, 3000)
    world = world_with_holes(cells)
    sealed = world.raycast(*rays, seal_diagonals=True, backend=backend)
    assert_matches_reference(sealed, cells, (0, 0, 0), [False, True], rays, seal_diagonals=True)
    assert np.count_nonzero(sealed.distance < world.raycast(*rays).distance) > 10


@pytest.mark.parametrize("through_unloaded", [False, True])
def test_a_tree_gives_the_answer_of_a_dense_map(backend, through_unloaded, monkeypatch):
    monkeypatch.setattr(section_map, "_SMALL_BOX", 0)
    monkeypatch.setattr(section_map, "_SPARSEST", 1)
    lows = [(0, 0, 0), (70, 3, 0), (2, 0, 66), (168, 66, 64)]
    parts = {low: random_cells(sum(low), (26, 28, 30)) * (low[2] != 66) for low in lows}
    world = world_of_parts(parts)
    cells = np.full(world.bounds.shape, UNLOADED)
    for (x, y, z), part in parts.items():
        cells[x : x + 26, y : y + 28, z : z + 30] = part
    rays = tied_rays(5, (0, 0, 0), cells.shape, 3000)
    hits = world.raycast(*rays, through_unloaded=through_unloaded, backend=backend)
    assert world.grid.map.form.depth == 2
    mask = world.stop_mask("blocks")
    assert_matches_reference(hits, cells, (0, 0, 0), mask, rays, through_unloaded=through_unloaded)


def test_a_far_ray_does_not_change_its_neighbours(backend):
    """One ray from far away puts its whole bundle on the native march's careful path."""
    cells, low, world = scene(0)
    origins, directions, reach = tied_rays(13, low, SHAPE)
    origins[::100], directions[::100], reach[::100] = (-3e6, 20.5, 30.5), (1, 0, 0), math.inf
    hits = world.raycast(origins, directions, reach, backend=backend)
    near = np.arange(len(origins)) % 100 > 0
    rays = origins[near], directions[near], reach[near]
    found = Hits(*(field[near] for field in hits))
    assert_matches_reference(found, cells, low, world.stop_mask("blocks"), rays)
    first_block = np.argmax(world.stop_mask("blocks")[cells[:, 20, 30]])
    assert hits.cell[0].tolist() == [first_block, 20, 30]


def test_back_ends_agree_on_many_rays():
    _, low, world = scene(1)
    rays = free_rays(11, low, SHAPE, 60_000)
    first, *others = (world.raycast(*rays, backend=backend) for backend in available_backends())
    for other in others:
        for name in ("status", "cell", "normal", "block"):
            np.testing.assert_array_equal(getattr(first, name), getattr(other, name))
        np.testing.assert_array_equal(first.distance, other.distance)
    assert 0.1 < first.hit.mean() < 0.9


eighths = st.integers(-400, 400).map(lambda count: count / 8)
speeds = st.one_of(st.integers(-50, 50).map(float), st.just(-0.0))


@settings(max_examples=300)
@example((0, 0, 0), (0, 0, 21), 3, 0)
@given(
    st.tuples(eighths, eighths, eighths),
    st.tuples(speeds, speeds, speeds).filter(any),
    st.sampled_from([0, 0.5, 3, 11.7031]),
    st.sampled_from([0, -30_000_000]),
)
def test_walk_matches_the_reference(origin, direction, reach, shift):
    origin = np.add(origin, shift)
    walk = walk_cells(origin, direction, reach)
    visits = list(reference.walk(origin.tolist(), direction, reach))
    assert walk.cell.tolist() == [list(visit.cell) for visit in visits]
    assert walk.count == len(visits)
    for name in ("distance", "entry", "exit"):
        expected = [getattr(visit, name) for visit in visits]
        np.testing.assert_allclose(getattr(walk, name), expected, atol=1e-5)
