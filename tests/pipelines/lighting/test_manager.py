"""The queue, the results, waiting, invalidation and the thread."""

import itertools
import threading
import time

import jax
import numpy as np
import pytest

import jaxcore
from pipelines import Flood, FullBright, LightingManager, Seamless, SectionResult, World
from tests.builders.worlds import BLOCKS, LAMP, STONE, random_cells
from tests.reference import light as reference

DONE, INVALIDATED = SectionResult.DONE, SectionResult.INVALIDATED
NOT_LOADED, WAITING = SectionResult.NOT_LOADED, SectionResult.WAITING_FOR_NEIGHBOUR
DAY = 0xF000


def air(*sections):
    return np.zeros(32 * np.array(sections), np.uint16)


def keys(xs, ys, zs):
    """In the order in which they are queued."""
    return [(x, y, z) for x in xs for z in zs for y in reversed(ys)]


@pytest.fixture
def world():
    lit = World.from_array(air(4, 6, 3), BLOCKS)
    lit.relight()
    return lit


@pytest.fixture
def manager(world):
    return LightingManager(world)


class Hooked:
    """A calculation of a user's own."""

    name = "hooked"

    def __init__(self, *hooks):
        self.hooks = list(hooks)

    def local_light(self, batch):
        return None

    def global_light(self, batch, local):
        if self.hooks:
            self.hooks.pop(0)()
        return jaxcore.seamless_light(batch.sections, batch.table, batch.skyline, batch.backend)


def test_the_queue_is_first_in_first_out_and_holds_a_section_once(manager):
    assert manager.queue_size == 0
    for section in [(2, 0, 0), (9, 9, 9), (0, 1, 0), (2, 0, 0)]:
        manager.enqueue(section)
    assert manager.queue_size == 3
    assert [manager.is_queued(at) for at in [(0, 1, 0), (0, 0, 0), (2, 0), (1, 0)]] == [
        True,
        False,
    ] * 2
    assert list(manager.step(2).items()) == [((2, 0, 0), DONE), ((9, 9, 9), NOT_LOADED)]
    assert (manager.step(), manager.step()) == ({(0, 1, 0): DONE}, {})


@pytest.mark.parametrize(
    ("call", "arguments", "own", "around"),
    [
        ("invalidate_section", [(1, 3, 1)], 1, keys(range(3), range(2, 5), range(3))),
        ("invalidate_block", [(5, 10, 5)], 1, keys(range(2), range(2), range(2))),
        ("invalidate_block", [(5, 10, 5), 120, 120], 4, keys(range(2), range(5), range(2))),
        ("invalidate_block", [(5, 100, 5), -(2**30), 100], 4, keys(range(2), range(5), range(2))),
        ("invalidate_sections", [(3, 0), 2, 4], 2, keys(range(2, 4), range(1, 5), range(2))),
        ("invalidate_chunk", [(0, 2)], 6, keys(range(2), range(6), range(1, 3))),
        ("invalidate_chunk", [(7, 7)], 0, []),
        ("invalidate_all", [], 72, keys(range(4), range(6), range(3))),
    ],
)
def test_each_invalidation_reaches_all_around_it(manager, call, arguments, own, around):
    getattr(manager, call)(*arguments)
    info = manager.info()
    assert (info.with_local_light, info.with_global_light) == (72 - own, 72 - len(around))
    assert list(manager.step().items()) == [(key, DONE) for key in around]


def test_an_edit_invalidates_down_to_the_old_height_and_only_if_it_changes_something(
    world, manager
):
    world.set_blocks((5, 100, 5), 0)
    assert manager.queue_size == 0
    world.set_blocks((5, 100, 5), STONE)
    assert list(manager.step()) == keys(range(2), range(5), range(2))
    world.set_blocks((5, 140, 5), STONE)
    assert list(manager.step()) == keys(range(2), range(2, 6), range(2))


def test_edits_are_remembered_until_a_manager_comes_and_old_light_stays_readable(world):
    world.set_blocks((40, 40, 40), LAMP)
    manager = LightingManager(world)
    assert world.light_at((41, 40, 40)) == DAY
    assert (manager.queue_size, manager.section_light((1, 1, 1))) == (27, None)
    manager.wait()
    assert world.light_at((41, 40, 40)) == DAY | 0x18E
    assert (manager.section_light((1, 1, 1)).red(9, 8, 8), LightingManager(world).queue_size) == (
        14,
        0,
    )


@pytest.mark.parametrize("laps", [0, 1])
def test_a_result_that_an_edit_overtook_is_never_published(laps):
    world = World.from_array(air(1, 1, 1), BLOCKS)

    def overtake():
        world.set_blocks((5, 5, 5), 0)
        for _ in range(laps * 65535):
            world._state.light.dirty.invalidate([(0, 0, 0)])

    world.set_blocks((5, 5, 5), LAMP)
    manager = LightingManager(world, Hooked(overtake))
    assert manager.step() == {(0, 0, 0): INVALIDATED}
    assert (world.light_at((5, 5, 5)), manager.is_queued((0, 0, 0))) == (0, True)
    assert (manager.step(), world.light_at((5, 5, 5))) == ({(0, 0, 0): DONE}, DAY)
    assert manager.section_light((0, 0, 0)).change_id == 2


@pytest.mark.parametrize(("reload", "result"), [(False, NOT_LOADED), (True, INVALIDATED)])
def test_a_section_that_goes_in_the_middle_of_its_calculation(reload, result):
    world = World.from_array(air(1, 1, 1) + LAMP, BLOCKS)

    def replace():
        world.unload((0, 0, 0), (32, 32, 32))
        if reload:
            world.load(air(1, 1, 1), (0, 0, 0))

    manager = LightingManager(world, Hooked(replace))
    assert manager.step() == {(0, 0, 0): result}
    assert world.light_at((5, 5, 5)) == 0


def test_a_waiting_section_wakes_with_its_last_neighbour_or_when_none_will_come():
    world = World.from_array(air(1, 1, 1) + LAMP, BLOCKS)
    manager = LightingManager(world, "flood", wait_for_neighbours=True)
    assert (manager.step(), manager.step(), manager.wait()) == ({(0, 0, 0): WAITING}, {}, True)
    info = manager.info()
    assert (info.waiting, info.with_local_light, info.with_global_light) == (1, 1, 0)
    assert manager.section_light((0, 0, 0), local=True).red(0) == 15

    around = [place for place in itertools.product((-1, 0, 1), repeat=2) if place != (0, 0)]
    manager.stop_waiting(around.pop())
    for x, z in around:  # too far up to touch the section
        assert world.light_at((0, 0, 0)) == 0
        world.load(air(1, 1, 1), (32 * x, 320, 32 * z))
        manager.wait()
    assert (world.light_at((0, 0, 0)) & 15, manager.info().waiting) == (15, 7)
    manager.init_chunk((2, 0))
    assert manager.step() == {(1, 10, -1): WAITING, (1, 10, 0): WAITING}
    manager.stop_waiting()
    assert list(manager.step().values()) == [DONE] * 7


def test_nothing_waits_for_a_chunk_that_was_unloaded_and_streaming_leaves_no_records(world):
    manager = LightingManager(world, wait_for_neighbours=True)
    world.unload((0, 0, 0), (32, 999, 96))
    assert manager.step()[1, 0, 1] is DONE

    world.unload(*world.bounds)
    for x in range(0, 3200, 32):
        world.load(air(1, 1, 1), (x, 0, 0))
        world.unload((x - 32, 0, 0), (x, 32, 32))
        if x % 96 == 0:
            manager.stop_waiting()
        if x < 1600:
            manager.wait()
            assert None not in (world.grid, world.light_grid)
    state = world._state
    owners = (state.light.dirty, state.light.heights, state.light, state._grid, state.light._grid)
    records = [r for owner in owners for r in vars(owner).values() if isinstance(r, dict | set)]
    assert max(map(len, records)) <= 9


def test_a_calculation_may_reuse_its_result():
    class Reusing(Hooked):
        cells = np.zeros((32, 32, 32, 32), np.uint16)

        def global_light(self, batch, local):
            light = super().global_light(batch, local)
            self.cells[:] = light.cells
            return light._replace(cells=self.cells)

    world = World.from_array([[[LAMP, 0]]], BLOCKS)
    manager = LightingManager(world, Reusing())
    manager.wait()
    world.load([[[STONE]]], (500, 0, 0))
    manager.wait()
    assert world.light_at((0, 0, 1)) == DAY | 0x18E


def test_a_callback_that_would_deadlock_is_refused(world, manager, tmp_path):
    with pytest.raises(RuntimeError, match="its own world"):
        world.save(tmp_path / "store", progress=lambda *_: manager.step())
    manager.calculation = Hooked(manager.wait)
    with pytest.raises(RuntimeError, match="its own world"):
        manager.step()


def test_checking_stored_light_keeps_the_managers_calculation(hytale_world):
    world = World.open(hytale_world, hytale_world / "table.json")
    manager = LightingManager(world, "seamless")
    for _ in ("before it is lit", "after"):
        world.check_light()
        assert (manager.calculation, manager.queue_size) == (Seamless(), 0)


def test_calculations_are_swapped_and_full_brightness_wraps_the_current_one(backend):
    cells = random_cells(3, (64, 40, 33))
    world = World.from_array(cells, BLOCKS)
    opacity, emission = (
        np.array([getattr(b, f) for b in BLOCKS])[cells] for f in ("opacity", "light")
    )
    local, whole = reference.two_phase(opacity, emission, cells >= 0, cells == 0, (0, 0, 0))
    with LightingManager(world, Flood(), backend=backend) as manager:
        manager.wait()
        np.testing.assert_array_equal(world.light(*world.bounds), whole)
        manager.calculation = "fullbright"
        manager.wait()
        assert manager.calculation == FullBright(Flood())
        np.testing.assert_array_equal(
            world.light((0, 0, 0), (64, 64, 64)), DAY * world.loaded((0, 0, 0), (64, 64, 64))
        )
        np.testing.assert_array_equal(
            manager.section_light((0, 0, 0), local=True).to_array(), local[:32, :32, :32]
        )
        manager.calculation = Seamless()
    np.testing.assert_array_equal(
        world.light(*world.bounds), reference.seamless(opacity, emission, cells >= 0)
    )
    assert manager.section_light((0, 0, 0), local=True) is None
    world.relight("flood", backend=backend)
    np.testing.assert_array_equal(
        manager.section_light((0, 0, 0), local=True).to_array(), local[:32, :32, :32]
    )


def test_a_world_of_many_batches():
    cells = np.tile(random_cells(4, (96, 96, 96)), (7, 1, 6))
    world, whole = (World.from_array(cells.astype(np.uint8), BLOCKS) for _ in range(2))
    whole.relight()
    manager = LightingManager(world)
    assert len(manager.step()) < manager.info().sections
    manager.wait()
    assert np.array_equal(world.light(*world.bounds), whole.light(*world.bounds))


def test_the_light_in_a_games_files_shows_until_it_is_replaced(minecraft_world):
    world, whole = World.open(minecraft_world), World.open(minecraft_world)
    manager = LightingManager(world)
    world.set_blocks((5, 20, 5), world.id_of("redstone_lamp[lit=true]"))
    assert world.light_at((-20, 3, -20)) & 15 == 9
    whole.set_blocks((5, 20, 5), whole.id_of("redstone_lamp[lit=true]"))
    whole.relight()
    manager.wait()
    assert np.array_equal(world.light(*world.bounds), whole.light(*world.bounds))


@pytest.mark.parametrize("ending", ["wait", "stop"])
def test_an_exception_in_the_thread_reaches_the_caller_and_loses_nothing(world, ending):
    manager = LightingManager(world, Hooked(lambda: 1 / 0))
    manager.start()
    while manager._thread:
        time.sleep(0.001)
    with pytest.raises(ZeroDivisionError):
        getattr(manager, ending)()
    assert manager.queue_size == 72
    with manager:
        pass
    assert manager.info().with_global_light == 72


def test_wait_counts_what_is_in_flight_and_can_time_out(world):
    started, released = threading.Event(), threading.Event()
    with LightingManager(world, Hooked(lambda: (started.set(), released.wait()))) as manager:
        started.wait()
        assert manager._thread.daemon
        assert (manager.queue_size, manager.wait(timeout=0.01)) == (0, False)
        with pytest.raises(RuntimeError, match="another LightingManager is running"):
            LightingManager(world)
        released.set()
    assert "voxjax light" not in [thread.name for thread in threading.enumerate()]


def test_a_swap_neither_waits_for_the_batch_in_flight_nor_lets_it_publish():
    world = World.from_array([[[LAMP]]], BLOCKS)
    started, released = threading.Event(), threading.Event()
    with LightingManager(world, Hooked(lambda: (started.set(), released.wait(60)))) as manager:
        started.wait()
        manager.calculation = FullBright(Seamless())
        assert world.light_at((0, 0, 0)) == 0
        released.set()
    assert world.light_at((0, 0, 0)) == DAY


def test_writers_and_readers_on_many_threads_see_only_whole_sections():
    """Each writer turns its own section from all stone to all lamps and back, but for one cell."""
    world = World.from_array(air(3, 1, 1) + STONE, BLOCKS, rules="minecraft")
    inner = np.argwhere(np.ones((32, 32, 32)))[1:]
    failures, done = [], threading.Event()

    def write(x):
        for turn in range(40):
            world.set_blocks(inner + np.array([32 * x, 0, 0]), (LAMP, STONE)[turn % 2])
            if turn % 3 == 0:
                manager.wait(0.05)
        world.load(air(1, 1, 1) + LAMP, (32 * x, 0, 0))

    def read():
        while not done.is_set():
            for cells in (world.block_ids, lambda *box: world.light(*box) & 15):
                sections = cells((0, 0, 0), (96, 32, 32)).reshape(3, -1)[:, 1:]
                assert (sections == sections[:, :1]).all()
            assert len(set(world.raycast(inner[::99] + 0.5, (0, 1, 0)).block)) == 1
            assert len(set(np.asarray(jaxcore.light_at(world.light_grid, inner[::99])) & 15)) == 1

    def meddle():
        while not done.wait(0.02):
            manager.calculation = Hooked()
            manager.step(1)
            world.relight()

    def guarded(work, *arguments):
        try:
            work(*arguments)
        except BaseException as error:
            failures.append(error)

    with LightingManager(world) as manager:
        jobs = [(write, 0), (write, 1), (write, 2), (read,), (read,), (meddle,)]
        threads = [threading.Thread(target=guarded, args=job, daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        for number, thread in enumerate(threads):
            if number == 3:
                done.set()
            thread.join(60)
            assert not thread.is_alive()
    assert failures == []
    assert (world.light(*world.bounds) & 15 == 15).all()


@pytest.mark.skipif("native" not in jaxcore.available_backends(), reason="needs the native kernels")
@pytest.mark.parametrize("calculation", ["seamless", "flood"])
def test_no_edit_compiles_anything_once_warm(calculation):
    world, random = World.from_array(air(6, 6, 6), BLOCKS), np.random.default_rng(0)
    manager = LightingManager(world, calculation)

    @jax.jit
    def look(grid, light_grid):
        return jaxcore.light_at(light_grid, jaxcore.cast_rays(grid, (9, 9, 9), (1, 1, 1)).cell)

    def edit(count):
        world.set_blocks(random.integers(192, size=(count, 3)), random.integers(9, size=count))
        manager.wait()
        return look(world.grid, world.light_grid).block_until_ready()  # which frees the snapshots

    edit(0)
    with jax.no_tracing():
        for count in (1, 2, 5, 20, 5000, 5000, 1):
            edit(count)
        world.unload((32, 0, 0), (192, 192, 192))
        edit(0)
    assert manager.info().with_global_light == 36


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda m: m.enqueue((1, 2)), "a section is given by its x, y and z"),
        (lambda m: m.invalidate_chunk((0.5, 1)), "a chunk is given by its x and z as integers"),
        (lambda m: m.step(0), "1 section or more"),
        (lambda m: setattr(m, "calculation", "fast"), "unknown calculation 'fast'"),
        (lambda m: setattr(m, "calculation", 3), "expected a calculation object"),
        (lambda m: setattr(m, "calculation", Seamless), "expected a calculation object"),
        (lambda m: FullBright("flood"), "expected a calculation object"),
        (
            lambda m: setattr(m, "calculation", FullBright(Flood())),
            "Minecraft's rules need seamless",
        ),
    ],
)
def test_bad_arguments(attempt, message):
    manager = LightingManager(World.from_array([[[0]]], ["air"], rules="minecraft"))
    with pytest.raises((ValueError, TypeError), match=message):
        attempt(manager)
    assert manager.calculation == Seamless()


def test_a_calculation_that_returns_the_wrong_thing_is_told_so(world):
    wrong = Hooked()
    wrong.global_light = lambda batch, local: np.zeros(3)
    with pytest.raises(TypeError, match="must return Sections"):
        LightingManager(world, wrong).wait()


@pytest.mark.parametrize("calculation", ["flood", "seamless"])
def test_one_section_is_fully_bright_until_it_is_invalidated(calculation, tmp_path):
    ids = air(3, 2, 1)
    ids[:, 40] = STONE
    world = World.from_array(ids, BLOCKS)
    manager = LightingManager(world, calculation)
    manager.set_full_bright((0, 0, 0))  # while it is queued
    manager.wait()
    assert manager.world is world and manager.section_light((0, 0, 0)).raw(5, 5, 5) == DAY
    assert world.light_at([(31, 5, 5), (32, 5, 5)]).tolist() == [DAY, 0]
    world.save(tmp_path / "store")
    assert LightingManager(World.open(tmp_path / "store")).queue_size == 1

    world.set_blocks((34, 5, 5), LAMP)  # which would otherwise relight only a few cells of it
    manager.wait()
    patched = world.light((0, 0, 0), ids.shape)
    world.relight(calculation)
    np.testing.assert_array_equal(patched, world.light((0, 0, 0), ids.shape))
    with pytest.raises(ValueError, match=r"section \(9, 0, 0\) is not loaded"):
        manager.set_full_bright((9, 0, 0))
