"""Plain calls give the right answer with no option."""

import copy
import dataclasses
import os
import signal
import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import voxjax as vx
from pipelines.support.files import remove_tree
from tests.builders import minecraft

DOWN, EAST = (0, -1, 0), (1, 0, 0)
STONE, LAMP = 1, 2
BLOCKS = ["air", "stone", vx.Block("lamp", light=(15, 9, 2))]


def floor(blocks=BLOCKS, size=8, **options):
    ids = np.zeros((size, 8, size), int)
    ids[:, 0] = STONE
    return vx.World.from_array(ids, blocks, **options)


def red_at(world, cell):
    return int(world.light_at(cell)) & 15


def sky_at(world, cell):
    return int(world.light_at(cell)) >> 12


@pytest.fixture
def cave(tmp_path):
    """A save with air from y = 1 to 9, under a roof that has a hole at x, z = 0."""
    states = np.full((16, 16, 16), "air", "U20")
    states[:, 0], states[:, 10], states[0, 10, 0] = "stone", "stone", "air"
    chunk = minecraft.chunk(0, 0, [minecraft.section(0, states)], lit=False)
    minecraft.write_region(tmp_path / "save" / "region", {(0, 0): chunk})
    minecraft.write_dat(tmp_path / "save" / "level.dat", "{Data: {DataVersion: 3955}}")
    return tmp_path / "save"


@pytest.mark.parametrize("rules", ["hytale", "minecraft"])
def test_a_lamp_shines(rules):
    world = floor(rules=rules)
    world.set_blocks((4, 1, 4), LAMP)
    assert [red_at(world, (x, 1, 4)) for x in (5, 6)] == [14, 13]


def test_a_lamp_from_minecraft_shines_under_other_rules_and_hytales_dark_one_stays_dark():
    world, glowstone = (
        floor(),
        vx.World.from_array([[[1]]], ["air", "glowstone"], rules="minecraft"),
    )
    world.paste(glowstone, (4, 1, 4))
    assert red_at(world, (5, 1, 4)) == 14
    ember = vx.World.from_array([[[1]]], ["air", vx.Block("ember", vx.Opacity.SOLID, (9, 0, 0))])
    world.paste(ember, (4, 1, 4))
    assert (red_at(world, (4, 1, 4)), red_at(world, (5, 1, 4))) == (9, 0)


@pytest.mark.parametrize("name", ["oak_slab[type=bottom]", "minecraft:torch"])
def test_a_state_of_minecrafts_needs_its_rules(name):
    for call in (
        lambda: floor(["air", name]),
        lambda: floor().id_of(name),
        lambda: vx.block_table(["air", name]),
    ):
        with pytest.raises(ValueError, match='rules="minecraft"'):
            call()


def test_the_player_is_that_of_the_worlds_game(hytale_world):
    def walks_through_a_low_hole(rules):
        world = floor(["air", "stone"], rules=rules)
        world.fill((0, 2, 3), (8, 8, 4), STONE)
        start, forward = vx.Players.at((4.5, 1, 5.5)), vx.Controls(forward=1)
        on_host = world.step_players(start, forward, ticks=150).position[-1, 2]
        in_kernel = vx.kernels.step_players(world.grid, start, forward, ticks=150).position[-1, 2]
        assert on_host == pytest.approx(float(in_kernel), abs=1e-3)
        for collide in (world.collide_players, lambda f: vx.kernels.collide_players(world.grid, f)):
            assert bool(collide((4.5, 1, 3.5)).hit) == (on_host > 4)
        return on_host < 3

    assert walks_through_a_low_hole("hytale") and not walks_through_a_low_hole("minecraft")
    with pytest.warns(vx.UnknownBlocksWarning):
        hytale = vx.World.open(hytale_world)
    hytale.fill((0, 200, 0), (4, 204, 4), 0)
    hytale.set_blocks((1, 201, 1), vx.Block("lintel"))
    assert hytale.collide_players((1.5, 200, 1.5)).hit


@pytest.mark.parametrize("backend", vx.kernels.available_backends())
def test_the_blocks_above_a_box_cast_their_shade(cave, backend):
    whole, part = vx.World.open(cave), vx.World.open(cave, box=((0, 0, 0), (16, 6, 16)))
    for world in (whole, part):
        world.relight(backend=backend)
    assert_array_equal(part.light(*part.bounds), whole.light(*part.bounds))
    assert (sky_at(part, (0, 1, 0)), sky_at(part, (15, 1, 15))) == (15, 0)
    part.set_blocks([(15, 3, 15), (15, 2, 15)], ["stone", "air"])
    part.set_blocks((15, 3, 15), "air")
    assert sky_at(part, (15, 1, 15)) == 0
    part.fill((15, 6, 15), (16, 12, 16), "air")  # a shaft through the roof
    assert sky_at(part, (15, 1, 15)) == 15


def test_a_store_keeps_the_shade_of_the_blocks_above_a_box(cave, tmp_path):
    whole, store = vx.World.open(cave), tmp_path / "part"
    whole.relight()
    vx.World.open(cave, box=((0, 0, 0), (16, 6, 16))).save(store)
    vx.relight_world(store, tmp_path / "relit")
    reopened, lower = vx.World.open(store), vx.World.open(store, box=((0, 0, 0), (16, 5, 16)))
    for world in (reopened, lower):
        world.relight()
    for world in (reopened, lower, vx.World.open(tmp_path / "relit")):
        assert_array_equal(world.light(*world.bounds), whole.light(*world.bounds))
        assert (sky_at(world, (0, 1, 0)), sky_at(world, (15, 1, 15))) == (15, 0)


@pytest.mark.parametrize("was_lit", [False, True])
@pytest.mark.parametrize(
    "read",
    [
        lambda world: world.light_at((5, 1, 4)),
        lambda world: world.light((5, 1, 4), (6, 2, 5)).item(),
        lambda world: vx.kernels.light_at(world.light_grid, (5, 1, 4)),
    ],
)
def test_light_is_fresh_after_any_edit_without_a_manager(read, was_lit):
    world = floor()
    if was_lit:
        with vx.LightingManager(world):
            pass
    edits = [
        (lambda: world.set_blocks((4, 1, 4), "lamp"), 14),
        (lambda: world.fill((4, 1, 4), (5, 2, 5), 0), 0),
        (lambda: world.load([[[LAMP]]], (3, 1, 4)), 13),
        (lambda: world.replace({"lamp": "stone"}), 0),
    ]
    for edit, level in edits:
        edit()
        assert int(read(world)) & 15 == level


def test_reading_fresh_light_changes_neither_the_stored_light_nor_what_is_written(cave, tmp_path):
    far = minecraft.chunk(9, 9, [minecraft.section(0, np.full((16,) * 3, "stone"))], lit=False)
    near = minecraft.chunk(0, 0, [minecraft.section(0, np.full((16,) * 3, "air"))], lit=False)
    minecraft.write_region(cave / "region", {(0, 0): near, (9, 9): far})
    world = vx.World.open(cave)
    world.set_blocks((8, 1, 8), "glowstone")
    assert red_at(world, (9, 1, 8)) == 14
    assert world.stored.light((9, 1, 8), (10, 2, 9)).item() & 15 == 0
    assert world.write_back(tmp_path / "out").lit == 1


def test_a_mask_that_is_older_than_a_block_does_not_hide_it():
    world = vx.World.from_array([[[0]]] * 5 + [[[1]]], ["air", "stone"])
    mask = world.stop_mask("blocks")
    world.set_blocks((2, 0, 0), "brick")
    ray = world.grid, (0, 0.5, 0.5), EAST
    assert vx.kernels.cast_rays(*ray, stops=mask).distance == 2
    assert vx.kernels.target_block(*ray, stops=mask).distance == 2


@pytest.mark.parametrize("rules", ["hytale", "minecraft"])
def test_names_match_in_every_call_that_takes_them_and_a_slip_is_refused(rules):
    world, ray = floor(["air", "stone"], rules=rules), ((4.5, 3, 4.5), DOWN)
    calls = [
        lambda name: world.target_in_set(*ray, 9, {name}).hit,
        lambda name: world.raycast(*ray, stops=[name]).hit,
        lambda name: world.sum_along_rays(*ray, {name: 1}) > 0.99,
        lambda name: len(world.find(name)) == 64,
        lambda name: len(world.surface(stops=name)) == 64,
    ]
    for call in calls:
        assert call("stone") and call("minecraft:stone")
        with pytest.raises(ValueError, match="did you mean stone"):
            call("stoen")
    with pytest.raises(ValueError, match="did you mean colliders"):
        world.raycast(*ray, stops="coliders")


def test_every_state_has_a_name_of_its_own_that_gives_its_id(data):
    log = vx.Block("Log")
    alike = [log, dataclasses.replace(log, rotation=1), dataclasses.replace(log, fluid="Water")]
    made = floor(["air", *alike, dataclasses.replace(log, colour=(1, 2, 3))])
    assert made.block_names == ("", "Log", "Log{rotation=1}", "Log{fluid=Water}", "Log#4")
    village = vx.World.open(data / "minecraft" / "1.16.5-village")
    assert sum(name.startswith("water[") for name in village.block_names) == 9
    for world in (made, village):
        ids = [0 if block.is_air else n for n, block in enumerate(world.blocks)]
        assert len(set(world.block_names)) == len(ids)
        assert list(map(world.id_of, world.block_names)) == ids


def test_donation_destroys_neither_a_table_nor_a_world():
    world, ray = floor(), ((4.5, 3, 4.5), DOWN)
    world.relight()
    wipe = jax.jit(
        lambda tree: jax.tree.map(jnp.zeros_like, tree), donate_argnums=0, keep_unused=True
    )
    table = world.table
    own = vx.kernels.make_grid(world.block_ids(*world.bounds), table)
    wipe(vx.kernels.relight(own))
    assert vx.kernels.cast_rays(own, *ray).distance == 2
    wipe(own)
    assert vx.kernels.cast_rays(vx.kernels.make_grid([[[1]]], table), (0.5, 3, 0.5), DOWN).hit
    for _ in range(2):
        assert world.raycast(*ray, backend="portable").distance == 2
        for donated in (world.grid, world.table, world.light_grid):
            wipe(donated)
        assert vx.kernels.cast_rays(world.grid, *ray).distance == world.raycast(*ray).distance == 2
        assert vx.kernels.light_at(world.light_grid, (4, 3, 4)) == 0xF000
        assert vx.kernels.blocks_at(vx.kernels.make_grid([[[1]]], world.table), (0, 0, 0)) == 1


def test_a_line_that_is_too_long_for_float32_is_refused_or_blocked():
    world = vx.World.from_array([[[0]]], ["air", "stone"])
    world.load([[[1]]], (20_000_001, 0, 0))
    line = (0, 0.5, 0.5), (20_000_002.5, 0.5, 0.5)
    for call in (world.line_of_sight, world.cast_segments, world.visibility):
        with pytest.raises(ValueError, match=r"too long.*1,000,000 blocks"):
            call(*line, through_unloaded=True)
    assert not vx.kernels.line_of_sight(world.grid, *line, through_unloaded=True)
    hit = vx.kernels.cast_segments(world.grid, *line, through_unloaded=True)
    assert hit.status == vx.RayStatus.INVALID
    within = (19_000_003, 0.5, 0.5), line[1]
    assert not world.line_of_sight(*within, through_unloaded=True)


def test_a_segment_without_length_misses_unless_it_is_in_a_block(backend):
    world, points = floor(), np.array([(1.5, 2, 1.5), (3.5, 0.5, 3.5), (5.5, 3, 5.5)])
    on_host = world.cast_segments(points[:, None], points, backend=backend)
    in_kernel = vx.kernels.cast_segments(world.grid, points[:, None], points, backend=backend)
    for hits in (on_host, in_kernel):
        assert np.diag(hits.status).tolist() == [vx.RayStatus.OUT_OF_RANGE, 0, 1]
        assert np.asarray(hits.hit).tolist() == [[0, 1, 0], [1, 1, 1], [0, 1, 0]]


def test_results_are_cut_by_rows():
    world, origins = floor(), np.arange(20)[:, None] * [1, 0, 0] + (0.5, 3, 0.5)
    hits = world.raycast(origins, DOWN)
    assert hits[:10].cell[:, 0].tolist() == [*range(8), 0, 0]
    assert list(hits[hits.hit].columns("name")["name"]) == ["stone"] * 8
    assert hits[3].point.tolist() == [3.5, 1, 0.5]
    assert jax.jit(lambda h: h[2:4].distance)(hits).tolist() == [2, 2]
    flight = world.step_players(vx.Players.at(origins[:4]), ticks=5)
    assert flight[-1].position.shape == (4, 3) and flight[..., 1].position.shape == (5, 3)
    seen = world.viewshed([(4, 3, 4), (5, 3, 5)])
    assert (seen[:3].cell.shape, seen[:3].value.shape) == ((3, 3), (2, 3))
    status, *_ = hits
    assert status is hits.status
    with pytest.raises(IndexError):
        hits[:, 0]


def test_every_public_result_with_a_batch_is_cut_by_rows():
    kinds = [kind for kind in vars(vx.kernels).values() if isinstance(kind, type)]
    kinds = [kind for kind in kinds if issubclass(kind, tuple)]
    results = [k for k in kinds if all("*batch" in str(a) for a in k.__annotations__.values())]
    assert len(results) > 12
    for kind in results:
        assert {len(field) for field in kind(*[np.arange(9)] * len(kind._fields))[:2]} == {2}, kind


def test_columns_are_chosen_and_names_are_categories():
    hits = floor().raycast((4.5, 3, 4.5), [DOWN, (0, 1, 0), DOWN])
    frame = pd.DataFrame(hits.columns(["name", "distance", "status"]))
    assert list(frame) == ["name", "distance", "status"]
    assert frame.name.value_counts().to_dict() == {"stone": 2, "": 1}
    assert frame.name.dtype == frame.status.dtype.name == "category"
    with pytest.raises(ValueError, match="did you mean distance"):
        hits.columns("distnace")


def test_kernels_take_the_hosts_words():
    water = vx.Block("water", vx.Opacity.TRANSPARENT, fluid="water", empty=True)
    world = floor(["air", "stone", water])
    world.set_blocks((4, 1, 4), water)
    rays = [(4.5, 3, 4.5), (2.5, 3, 2.5)], DOWN
    for stops, expected in {
        "fluids": [1, np.inf],
        ("blocks", "fluids"): [1, 2],
        ("fluids", "colliders"): [1, 2],
        ("blocks",): [2, 2],
    }.items():
        assert vx.kernels.cast_rays(world.grid, *rays, stops=stops).distance.tolist() == expected
        assert world.raycast(*rays, stops=stops).distance.tolist() == expected
    grid = vx.kernels.set_blocks(
        vx.kernels.make_grid([[[1, 1]]], world.table), [(0, 0, 0), (0, 0, 1)], [-1, 0]
    )
    assert vx.kernels.blocks_at(grid, [(0, 0, 0), (0, 0, 1)]).tolist() == [1, 0]


def test_a_worlds_methods_are_exact_far_from_zero():
    near, far, shift = floor(), floor(origin=(30_000_000, 0, 0)), np.array([30_000_000, 0, 0])
    body, eye = vx.Box((-0.3, 0, -0.3), (0.3, 1.8, 0.3)), np.array([1.3, 2.1, 1.7])
    target = np.array([[(3.9, 1, 1.2)], [(4.4, 3, 2.2)]])

    def answers(world, shift):
        arrow = vx.Projectiles.launched(eye + shift, (30, 0, 0))
        flight = world.step_projectiles(arrow, hitboxes=vx.Box(*target + shift), ticks=5)
        harm = world.explosion_damage(eye + shift, eye + shift + (2.5, 0, 0), body, 20, 5)
        frame = world.render(vx.DepthCamera(4, 4), eye + shift, pitch=-np.pi / 2)
        return flight.position[-1, 0] - shift[0], harm, frame.depth[2, 2]

    for world, moved in ((near, shift * 0), (far, shift)):
        assert_allclose(answers(world, moved), (3.9 - 0.075, 10, 1.1), atol=1e-4)


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        (lambda w: vx.kernels.render(w.grid, vx.DepthCamera(50_000, 50_000), DOWN), "268,435,456"),
        (lambda w: w.sense(vx.Lidar(10_000, 10_000), np.zeros((99, 3))), "1,073,741,824"),
        (lambda w: w.sun_hours(samples=10**9), "1,048,576"),
        (lambda w: w.open_sky(samples=1e9), "1,048,576"),
        (lambda w: w.reach_blocks(DOWN, (0, 0, 0), samples=10**5), "256"),
        (lambda w: w.visibility(np.zeros((10**5, 3)), np.zeros((10**5, 3))), "8,589,934,592"),
        (lambda w: w.step_players(vx.Players.at(DOWN), ticks=10**9), "10,000,000"),
        (lambda w: w.step_grenades(np.zeros((10**4, 3)), DOWN, ticks=10**6), "1,073,741,824"),
        (
            lambda w: vx.kernels.step_grenades(w.grid, np.zeros((10**4, 3)), DOWN, ticks=10**6),
            "4,294,967,296",
        ),
        (lambda w: w.block_ids((0, 0, 0), (2000,) * 3), "4,294,967,296"),
        (lambda w: w.light((0, 0, 0), (2000,) * 3), "4,294,967,296"),
        (lambda w: w.heights((0, 0, 0), (10**5,) * 3), "1,073,741,824"),
        (lambda w: vx.kernels.walk_cells(DOWN, DOWN, 1, max_cells=10**9), "268,435,456"),
        (lambda w: w.step_projectiles(vx.Projectiles.launched(DOWN, (3e10, 0, 0))), "100,000,000"),
        (lambda w: vx.Arena(w, vx.InteractionAssets(vx.EXAMPLE_PACK)).run(1e9), "10,000,000"),
    ],
)
def test_a_huge_size_is_refused_with_its_limit(call, limit):
    with pytest.raises(ValueError, match=limit):
        call(floor())


def test_a_traced_projectile_that_is_too_fast_is_stopped():
    def fly(velocity):
        return vx.kernels.step_projectiles(None, vx.Projectiles.launched(DOWN, velocity)).status

    assert jax.jit(fly)(np.float32([3e10, 0, 0])) == vx.FlightStatus.STOPPED


def is_sound(world):
    """The blocks are all of one kind, and rays and light agree with them."""
    ids = np.unique(world.block_ids((0, 1, 0), (64, 8, 64)))
    hits = world.raycast(np.argwhere(np.ones((64, 1, 64))) + np.array([0.5, 20, 0.5]), DOWN)
    twin = copy.deepcopy(world)
    twin.relight()
    is_lit = np.array_equal(world.light(*world.bounds), twin.light(*world.bounds))
    return len(ids) == 1 and (hits.block == (ids[0] or STONE)).all() and is_lit


@pytest.mark.filterwarnings("ignore:.*fork:RuntimeWarning", "ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("native" not in vx.kernels.available_backends(), reason="a child has no JAX")
def test_a_fork_waits_for_an_edit_that_is_under_way(monkeypatch):
    world, is_halfway = floor(size=64), threading.Event()
    world.relight()
    assert is_sound(world)
    fill = type(world._state.store).fill

    def in_two_halves(store, box, block):
        fill(store, box._replace(high=(32, 8, 64)), block)
        is_halfway.set()
        time.sleep(0.2)
        fill(store, box, block)

    monkeypatch.setattr(type(world._state.store), "fill", in_two_halves)
    editor = threading.Thread(target=world.fill, args=((0, 1, 0), (64, 8, 64), LAMP))
    editor.start()
    is_halfway.wait()
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)  # a lock that the editor held would never come free
            os._exit(int(not is_sound(world)))
        finally:
            os._exit(2)
    editor.join()
    assert os.waitpid(child, 0)[1] == 0 and is_sound(world)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.skipif("native" not in vx.kernels.available_backends(), reason="too slow without")
def test_a_second_interrupt_tears_no_edit():
    world, random, left = floor(size=64), np.random.default_rng(0), 0
    world.relight()

    def interrupt(*_):
        nonlocal left
        if left:
            left -= 1
            raise KeyboardInterrupt

    def edit(block):
        nonlocal left
        left = 2
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 8e-4), random.uniform(5e-6, 5e-5))
        world.fill((0, 1, 0), (64, 8, 64), block)
        left = 0

    former = signal.signal(signal.SIGALRM, interrupt)
    try:
        for turn in range(150):
            try:
                try:
                    edit(turn % 3)
                except KeyboardInterrupt:
                    left = 0
            except KeyboardInterrupt:
                pass
            signal.setitimer(signal.ITIMER_REAL, 0)
            assert is_sound(world), turn
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, former)


def test_a_save_starts_no_thread_that_could_outlive_it(tmp_path, monkeypatch):
    import tensorstore

    with monkeypatch.context() as patch:
        patch.delattr(tensorstore, "open")
        patch.delattr("shutil.rmtree")  # which an interrupt can make close a descriptor twice
        for _ in range(2):
            floor().save(tmp_path / "world.zarr")
    assert vx.World.open(tmp_path / "world.zarr").block_counts().tolist() == [448, 64, 0]


def test_removing_a_folder_follows_no_link(tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept" / "file").touch()
    (tmp_path / "gone" / "inner").mkdir(parents=True)
    (tmp_path / "gone" / "inner" / "link").symlink_to(tmp_path / "kept")
    remove_tree(tmp_path / "gone")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "kept"]
