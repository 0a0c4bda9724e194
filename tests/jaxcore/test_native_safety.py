"""The native kernels on arrays that make no sense. Under the sanitizers, any stray read fails."""

import functools

import jax
import numpy as np
import pytest

import jaxcore
from jaxcore import BlockTable, LightTable, SectionBatch, Sections, Skyline
from jaxcore.backends import CPU_BACKENDS
from jaxcore.scans import TRACE_BEAMS, ScanBeams
from pipelines import HYTALE_RULES, MINECRAFT_RULES, Block, Shape, block_table
from tests.builders.worlds import random_cells, world_with_holes


@pytest.fixture(params=[*sorted({*jaxcore.available_backends()} & {*CPU_BACKENDS}), "cuda"])
def native(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else request.param


def garbage(random, shape, dtype):
    """Random bits, mixed with small values so that not everything is out of range."""
    if dtype == np.bool_:
        return random.random(shape) < 0.3
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    bits = np.frombuffer(random.bytes(size), dtype).reshape(shape)
    return np.where(random.random(shape) < 0.3, bits, random.integers(-3, 12, shape).astype(dtype))


@pytest.fixture(scope="module", params=["dense map", "tree"])
def grid(request):
    world = world_with_holes(random_cells(0, (40, 40, 40)))
    if request.param == "tree":
        world.load([[[1]]], (1100, 1100, 1100))
    world.id_of(Block("ramp", shape=Shape("wedge")))
    return jax.tree.map(np.asarray, world.grid)


def garble(random, grid):
    return jax.tree.map(
        lambda leaf: garbage(random, leaf.shape, leaf.dtype) if random.random() < 0.6 else leaf,
        grid,
    )._replace(map=grid.map._replace(tree=garbage(random, grid.map.tree.shape, np.int32)))


@pytest.mark.parametrize("seed", range(6))
def test_boxes_in_a_garbled_grid_are_answered(grid, native, seed):
    random = np.random.default_rng(seed)
    feet, sizes = (garbage(random, (3001, 3), np.float32) for _ in range(2))
    cells = garbage(random, (3001, 3), np.int32)
    found = jaxcore.collide_players(
        garble(random, grid), feet, size=sizes, origin_cell=cells, backend=native
    )
    assert np.asarray(found.hit)[np.isnan(feet).any(axis=1)].all()


@pytest.mark.parametrize("seed", range(6))
def test_rays_through_a_garbled_grid_end(grid, native, seed):
    random = np.random.default_rng(seed)
    garbled = garble(random, grid)
    origins, directions = (garbage(random, (3001, 3), np.float32) for _ in range(2))
    hits = jaxcore.cast_rays(
        garbled,
        origins,
        directions,
        garbage(random, (3001,), np.float32),
        origin_cell=garbage(random, (3001, 3), np.int32),
        seal_diagonals=bool(seed % 2),
        backend=native,
    )
    assert set(np.unique(hits.status)) <= set(jaxcore.RayStatus)
    weights = garbage(random, (5,), np.float32)
    sums, back = jax.vjp(
        lambda weights: jaxcore.sum_along_rays(
            garbled, origins, directions, weights, backend=native
        ),
        weights,
    )
    assert np.asarray(back(sums)[0]).shape == (5,)
    box = {"low": garbage(random, (3,), np.int32), "shape": (9, 8, 7)}
    counts = jaxcore.count_cells(garbled, origins, directions, **box, backend=native)
    assert counts.ended.sum() <= len(origins)


@pytest.mark.parametrize("seed", range(3))
def test_a_garbled_frame_leads_no_read_astray(grid, native, seed):
    random = np.random.default_rng(seed)
    frame, bounds = (garbage(random, (2, 3), np.int32) for _ in range(2))
    frame[0], bounds = bounds[0] - 3, bounds[0] + np.int32([[0], [50]])
    garbled = grid._replace(map=grid.map._replace(frame=frame, bounds=bounds))
    points, directions = random.uniform(0, 50, (2, 500, 3))
    given = {"origin_cell": bounds[0], "backend": native}
    assert (np.asarray(jaxcore.cast_rays(garbled, points, directions, **given).status) >= 0).all()
    players = jaxcore.Players.at(garbage(random, (500, 3), np.float32), directions)
    after = jaxcore.step_players(garbled, players, jaxcore.Controls(forward=1, jump=True), **given)
    assert np.asarray(after.position).shape == (500, 3)


@pytest.mark.parametrize("seed", range(4))
def test_a_camera_in_a_garbled_grid_ends(grid, native, seed):
    random = np.random.default_rng(seed)
    garbled, lit = garble(random, grid), garble(random, grid)
    eyes = np.concatenate([garbage(random, (3, 3), np.float32), np.float32([[20, 50, 20]])])
    frames = jaxcore.render(
        garbled,
        jaxcore.DepthCamera(37, 35, field_of_view=0.1),
        eyes,
        pitch=-1.2,
        light=jaxcore.LightGrid(lit.map, lit.blocks),
        boxes=tuple(garbage(random, (2, 5, 3), np.float32)),
        shadows=True,
        dtype=np.uint8,
        backend=native,
    )
    assert np.asarray(frames.block).min() >= -5


@pytest.mark.parametrize("shape", [(9, 6, 13), (40, 8, 35)])
@pytest.mark.parametrize("seed", range(4))
def test_a_garbled_short_grid_is_edited_lit_and_seen(native, shape, seed):
    random = np.random.default_rng(seed)
    table = BlockTable(*block_table(["air", "stone", "torch", "oak_slab"], "minecraft"))
    sound = jaxcore.make_grid(random.integers(0, 4, shape), table)
    grid, cells = garble(random, sound), garbage(random, (50, 3), np.int32)
    grid = grid._replace(map=sound.map._replace(bounds=np.int32([(0, 0, 0), (64, 64, 64)])))
    light = jaxcore.relight(grid, backend=native)
    light = light._replace(light=light.light._replace(cells=grid.blocks.cells))
    edit = jax.jit(functools.partial(jaxcore.set_blocks, backend=native))
    grid = edit(grid, cells, garbage(random, (50,), np.int32))
    light = jaxcore.update_light(light, grid, cells, backend=native)
    points = random.uniform(0, 60, (40, 3))
    jaxcore.collide_players(grid, points, backend=native).hit.block_until_ready()
    frames = jaxcore.render(grid, jaxcore.DepthCamera(5, 5), points, light=light, backend=native)
    assert np.asarray(frames.colour).shape == (40, 5, 5, 3)


def test_garbled_volumes_are_clipped(native):
    random = np.random.default_rng(0)
    eyes, low, high = (garbage(random, (2001, 3), np.float32) for _ in range(3))
    projections, yaw = (garbage(random, shape, np.float32) for shape in ((2001, 4, 4), (2001,)))
    with np.errstate(all="ignore"):
        hits = jaxcore.hit_boxes(projections, eyes, yaw, 0, jaxcore.Box(low, high), backend=native)
    assert set(np.unique(hits.face)) <= set(range(-2, 6))


@pytest.mark.parametrize(
    "change",
    [
        {"bricks": np.zeros((0, 512, 16), np.uint8)},
        {"bricks": np.zeros((1, 512, 15), np.uint8)},
        {"bricks": np.zeros((1, 512, 16), np.int32)},
        {"directory": np.zeros((3, 2, 8), np.int32)},
    ],
)
def test_a_grid_of_the_wrong_shape_is_refused(grid, native, change):
    with pytest.raises(Exception, match="voxjax kernel expected"):
        hits = jaxcore.cast_rays(grid._replace(**change), np.ones(3), np.ones(3), backend=native)
        jax.block_until_ready(hits)


@pytest.mark.parametrize("field", ["traits", "spans", "planes", "closes"])
def test_a_table_of_shapes_that_is_cut_short_is_refused(grid, native, field):
    shapes = grid.shapes._replace(**{field: getattr(grid.shapes, field)[:-1]})
    with pytest.raises(Exception, match="voxjax kernel expected"):
        found = jaxcore.collide_points(
            grid._replace(table=grid.table._replace(shapes=shapes)), np.ones(3), backend=native
        )
        jax.block_until_ready(found)


@pytest.mark.parametrize("seed", range(8))
def test_light_in_a_garbled_batch_ends(native, seed):
    random = np.random.default_rng(seed)

    def sections():
        return Sections(
            garbage(random, (8,), np.int32), garbage(random, (2, 32, 32, 32), np.uint16)
        )

    batch = SectionBatch(
        garbage(random, (8, 3), np.int32), garbage(random, (8, 3, 3, 3), np.int32), sections()
    )
    table = LightTable(
        garbage(random, (10,), np.uint8) % 6,
        garbage(random, (10,), np.uint16),
        garbage(random, (10, 6), np.uint8),
        garbage(random, (3, 3), np.bool_),
        (HYTALE_RULES, MINECRAFT_RULES)[seed % 2],
    )
    skyline = Skyline(garbage(random, (2, 32, 32), np.int32), garbage(random, (8,), np.int32))
    heights = jaxcore.column_heights(batch, table, garbage(random, (3, 4), np.int32), native)
    assert np.asarray(heights).shape == (3, 32, 32)
    for light in (
        jaxcore.local_light(batch, table, skyline, native),
        jaxcore.seamless_light(batch, table, skyline, native),
        jaxcore.global_light(batch, table, sections(), native),
    ):
        assert (np.asarray(light.slots) < 8).all()


@pytest.mark.parametrize("seed", range(3))
def test_garbled_scans_stay_in_their_grid(native, seed):
    random = np.random.default_rng(seed)
    cells, offsets = garbage(random, (3001, 3), np.int32), garbage(random, (3001, 3), np.float32)
    offsets[::2] = random.random((1501, 3))
    beams = ScanBeams(cells[seed], offsets[0], cells, offsets)
    counts = jax.jit(lambda beams: TRACE_BEAMS(native, beams=beams, shape=(9, 8, 7)))(beams)
    assert -1 <= counts.ends.min() <= counts.ends.max() < 9 * 8 * 7
    assert 0 <= counts.passed.min() <= counts.passed.max() <= len(cells)
