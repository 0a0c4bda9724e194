"""After any sequence of changes, settled light is a full relight's, and rays see the blocks."""

import dataclasses

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import jaxcore
from pipelines import HYTALE_RULES, MINECRAFT_RULES, Block, LightingManager, Opacity, Seamless, Sky
from tests.builders.worlds import BLOCKS, UNLOADED, random_cells, world_with_holes

LOW, SHAPE = np.array([-40, -40, -8]), (104, 136, 72)
BOX = LOW, LOW + SHAPE
SLABS = [Block("slab", Opacity.TRANSPARENT, occlusion=((0, y, 0, 16, y + 8, 16),)) for y in (0, 8)]
RULES = {
    "hytale": (HYTALE_RULES, BLOCKS, ["flood", "seamless", "fullbright"]),
    "minecraft": (MINECRAFT_RULES, BLOCKS + SLABS, ["seamless", "fullbright"]),
    "hytale with shapes": (HYTALE_RULES, BLOCKS + SLABS, ["flood", "seamless"]),
    "no sky": (dataclasses.replace(HYTALE_RULES, sky=Sky.NONE), BLOCKS, ["seamless", "flood"]),
}

seeds = st.integers(0, 2**32 - 1)


class Interrupted(Seamless):
    """Lets the test change the world in the middle of a calculation."""

    meanwhile = []  # noqa: RUF012

    def global_light(self, batch, local):
        while self.meanwhile:
            self.meanwhile.pop()()
        return super().global_light(batch, local)


def some_box(random):
    """Half of the sides lie on the borders of sections."""
    low = random.integers(*BOX)
    high = low + random.integers(1, random.choice([4, 70]), 3)
    low = np.where(random.random(3) < 0.5, low // 32 * 32, low).clip(*BOX)
    high = np.where(random.random(3) < 0.5, -(-high // 32) * 32, high).clip(*BOX)
    return low, high, tuple(map(slice, low - LOW, high - LOW))


class Changes(RuleBasedStateMachine):
    """The model is one dense array, from which a fresh world is made at every comparison."""

    def __init__(self, rules, blocks, calculations):
        super().__init__()
        self.rules, self.blocks, self.calculations = rules, blocks, calculations
        self.held = []

    @initialize(seed=seeds, is_lit=st.booleans(), waits=st.booleans())
    def begin(self, seed, is_lit, waits):
        self.cells = np.full(SHAPE, UNLOADED, np.int16)
        self.cells[:, 30:] = 0
        self.cells[:, 30:90] = random_cells(
            seed, (104, 60, 72), range(len(self.blocks)), holes=True
        )
        self.world, name = self.fresh_world(), self.calculations[seed % len(self.calculations)]
        if is_lit:
            self.world.relight(name)
        self.manager = LightingManager(self.world, name, wait_for_neighbours=waits)
        self.manager.stop_waiting()
        self.manager.wait()

    def fresh_world(self):
        loaded = self.cells != UNLOADED
        used = [np.flatnonzero(loaded.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        low, high = np.array([(along[0], along[-1] + 1) for along in used]).T
        cells = self.cells[tuple(map(slice, low, high))]
        return world_with_holes(cells, LOW + low, self.blocks, self.rules)

    @rule(seed=seeds, count=st.sampled_from([1, 1, 3, 40, 3000]))
    def set_blocks(self, seed, count):
        random = np.random.default_rng(seed)
        low, high, _ = some_box(random)
        cells = random.integers(low, high, (count, 3))
        if seed % 2:  # on and just over the surface, where the heights change
            tops = self.world.heights(*BOX)[cells[:, 0] - LOW[0], cells[:, 2] - LOW[2]]
            cells[:, 1] = (tops + random.integers(0, 3, count)).clip(LOW[1], BOX[1][1] - 1)
        cells = cells[self.cells[tuple((cells - LOW).T)] != UNLOADED]
        ids = random.integers(len(self.blocks), size=len(cells)) * (random.random(len(cells)) < 0.7)
        self.world.set_blocks(cells, ids)
        self.cells[tuple((cells - LOW).T)] = ids

    @rule(seed=seeds, fill=st.sampled_from([None, 0, 1]))
    def load(self, seed, fill):
        low, high, where = some_box(np.random.default_rng(seed))
        self.cells[where] = random_cells(seed, tuple(high - low)) if fill is None else fill
        self.world.load(self.cells[where], low)

    @rule(seed=seeds)
    def unload(self, seed):
        low, high, where = some_box(np.random.default_rng(seed))
        self.cells[where] = UNLOADED
        self.world.unload(low, high)

    @rule(choice=seeds)
    def switch(self, choice):
        self.manager.calculation = self.calculations[choice % len(self.calculations)]

    @rule(sections=st.integers(1, 30))
    def step(self, sections):
        self.manager.step(sections)

    @rule(seed=seeds, kind=st.sampled_from(["set_blocks", "load", "unload"]))
    def overtake(self, seed, kind):
        arguments = {"set_blocks": {"count": 3}, "load": {"fill": None}, "unload": {}}[kind]
        self.manager.calculation = Interrupted()
        self.set_blocks(seed=seed, count=3)
        Interrupted.meanwhile[:] = [lambda: getattr(self, kind)(seed=seed + 1, **arguments)]
        self.manager.step()
        Interrupted.meanwhile.clear()

    @rule()
    def compare(self):
        self.manager.stop_waiting()
        assert self.manager.wait()
        fresh, world = self.fresh_world(), self.world
        fresh.relight(self.manager.calculation.name)
        assert world.bounds == fresh.bounds
        for read in (type(world).block_ids, type(world).loaded, type(world).light):
            assert np.array_equal(read(world, *BOX), read(fresh, *BOX)), read
        assert np.array_equal(world.heights(*BOX), fresh.heights(*BOX))
        info = self.manager.info()
        assert info.with_local_light == info.with_global_light == info.sections

        random = np.random.default_rng(len(self.held))
        rays = random.uniform(*BOX, (3000, 3)), random.normal(size=(3000, 3))
        for stops in (None, "fluids"):
            np.testing.assert_equal(*(tuple(w.raycast(*rays, stops=stops)) for w in (world, fresh)))
        cells = random.integers(LOW - 9, BOX[1] + 9, (3000, 3))
        np.testing.assert_array_equal(
            jaxcore.light_at(world.light_grid, cells), fresh.light_at(cells)
        )
        snapshots = world.grid, world.light_grid
        self.held.append((snapshots, self.answers(*snapshots)))

    def answers(self, grid, light_grid):
        points = np.random.default_rng(0).uniform(*BOX, (2000, 3)).astype(np.float32)
        hits = jaxcore.cast_rays(grid, points, points[::-1] - points)
        return [
            np.array(field) for field in (*hits, jaxcore.light_at(light_grid, points.astype(int)))
        ]

    def teardown(self):
        if hasattr(self, "manager"):
            self.compare()
        for snapshots, answers in self.held:
            np.testing.assert_equal(self.answers(*snapshots), answers)


@pytest.mark.skipif("native" not in jaxcore.available_backends(), reason="too slow otherwise")
@pytest.mark.parametrize("name", RULES)
def test_any_sequence_of_changes(name):
    limits = settings(
        max_examples=8,
        phases=[Phase.generate],
        stateful_step_count=25,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Changes(*RULES[name]), settings=limits)
