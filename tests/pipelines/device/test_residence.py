"""The world stays on the device, and what does not fit there is split or refused."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxcore
from jaxcore.rays.march import CAST_RAYS
from pipelines import Players, World
from pipelines.device.executor import executor_for
from pipelines.lighting import placement
from tests.builders.worlds import BLOCKS, LAMP, STONE, random_cells

SECTION_BYTES = 2 * 32**3
DOWN = np.float32([0, -1, 0])


def rubble(shape=(96, 40, 96)):
    return World.from_array(random_cells(0, shape), BLOCKS)


def rays(count):
    random = np.random.default_rng(0)
    return random.uniform(0, 40, (count, 3)).astype("f4"), random.normal(size=(count, 3)).astype(
        "f4"
    )


QUERIES = {
    "rays": lambda world, a, b: world.raycast(a, b),
    "rays with options": lambda world, a, b: world.raycast((1.5, 50, 2), b, 60.0, "fluids"),
    "segments": lambda world, a, b: world.cast_segments(a, b),
    "sight": lambda world, a, b: world.line_of_sight(a, b),
    "players": lambda world, a, b: world.collide_players(a),
    "points": lambda world, a, b: world.collide_points(a),
    "grenades": lambda world, a, b: world.step_grenades(a, b),
    "blasts": lambda world, a, b: world.blast_players(a, b),
    "target blocks": lambda world, a, b: world.target_block(a, b),
}


@pytest.mark.parametrize("name", QUERIES)
def test_a_warm_query_on_device_arrays_moves_nothing(uploads, name):
    world, query, given = rubble(), QUERIES[name], jax.device_put(rays(64))
    query(world, *given)
    with jax.transfer_guard("disallow_explicit"):
        found = query(world, *given)
    # The guard lets the host read a CPU's arrays, but nothing can read those of a trace.
    jax.eval_shape(lambda *given: query(world, *given), *given)
    for ours, on_host in zip(*map(jax.tree.leaves, (found, query(world, *rays(64)))), strict=True):
        assert isinstance(ours, jax.Array)
        assert_allclose(ours, on_host, atol=1e-4)


def test_nor_does_a_tick_of_players_or_a_look_at_the_light(uploads):
    world, players = rubble(), Players.at(jax.device_put(rays(64)[0]))
    world.relight()
    cells = jax.device_put(np.int32([(1, 39, 2)]))
    for guard in ("allow", "disallow_explicit"):
        with jax.transfer_guard(guard):
            players, light = world.step_players(players), jaxcore.light_at(world.light_grid, cells)
    assert light == world.light_at((1, 39, 2)) and isinstance(players.position, jax.Array)


def test_an_edit_uploads_what_it_changed_and_leaves_snapshots_be(uploads):
    world, random = rubble(), np.random.default_rng(0)
    first, whole = world.grid, sum(uploads)
    before = jax.device_get(jaxcore.cast_rays(first, *rays(500)))
    for _ in range(20):
        uploads.clear()
        world.set_blocks(random.integers(0, 32, (200, 3)), random.integers(0, 2))
        grid = world.grid
        assert SECTION_BYTES <= sum(uploads) < 1.5 * SECTION_BYTES < whole / 10
    afresh = World.from_array(world.block_ids(*world.bounds), BLOCKS).grid
    assert_array_equal(*(jaxcore.cast_rays(each, *rays(500)).distance for each in (grid, afresh)))
    assert_array_equal(jaxcore.cast_rays(first, *rays(500)).distance, before.distance)


def addresses_in(grid):
    return [field.unsafe_buffer_pointer() for field in (grid.blocks.cells, grid.bricks)]


def test_an_edit_changes_the_devices_world_in_place_unless_something_still_reads_it(uploads):
    world, origin = rubble(), jax.device_put(np.float32([1.5, 39.5, 1.5]))

    def top_after(block):
        world.set_blocks((1, 39, 1), block)
        return world.raycast(origin, DOWN, 0.1).block

    top_after(STONE), top_after(0)
    first = addresses_in(world.grid)
    for block in (STONE, 0, STONE):
        assert top_after(block) == block
        assert addresses_in(world.grid) == first
    for keep in (lambda grid: grid, jax.device_put):
        top_after(STONE)
        kept = keep(world.grid)
        assert top_after(0) == 0 and jaxcore.blocks_at(kept, (1, 39, 1)) == STONE


def test_a_world_that_outgrows_its_pool_stays_right(uploads):
    world = rubble((32, 32, 32))
    for x in range(32, 12 * 32, 32):
        world.load(random_cells(x, (32, 32, 32)), (x, 0, 0))
        world.set_blocks((x - 32, 31, 0), STONE + x // 32 % 2)
        assert jaxcore.cast_rays(world.grid, (x - 31.5, 40, 0.5), DOWN).block == STONE + x // 32 % 2


def test_a_relight_uploads_no_block_twice(uploads):
    world, expected = rubble((96, 40, 32)), rubble((96, 40, 32))
    world.relight(backend="portable")
    uploads.clear()
    for each in (world, expected):
        each.set_blocks((5, 5, 5), LAMP)
    world.relight(backend="portable")
    assert sum(uploads) < 1.5 * SECTION_BYTES
    expected.relight()
    assert_array_equal(world.light(*world.bounds), expected.light(*world.bounds))


def test_a_world_too_large_for_the_device_is_lit_in_batches_with_their_own_blocks(monkeypatch):
    world = rubble((160, 70, 128))
    world.relight()
    expected = world.light(*world.bounds)
    monkeypatch.setattr(placement, "_SECTION_BYTES", SECTION_BYTES)
    monkeypatch.setenv("VOXJAX_DEVICE_MEMORY", str(62 * SECTION_BYTES))
    world.relight(backend="portable")
    assert_array_equal(world.light(*world.bounds), expected)
    with pytest.raises(MemoryError, match=r"the world would take 8.4 MB .* the limit is 4.1 MB"):
        world.raycast(*rays(1), backend="portable")


def test_too_many_rays_are_split_or_else_refused(uploads, monkeypatch):
    world, many = rubble((32, 32, 32)), rays(100_000)
    expected = world.raycast(*many).distance
    monkeypatch.setenv("VOXJAX_DEVICE_MEMORY", "5000000")
    plan = executor_for("portable").bind(CAST_RAYS, rows="rays", search=world.grid)(1 << 30)
    assert plan.batcher.size == 4096
    assert_allclose(world.raycast(*many, backend="portable").distance, expected, rtol=1e-6)
    with pytest.raises(MemoryError, match=r"100,000 results would take 5.\d MB .* limit is 5.0 MB"):
        world.raycast(*jax.device_put(many))
