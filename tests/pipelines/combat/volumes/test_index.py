import dataclasses
import math
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from numpy.testing import assert_allclose

import jaxcore
from pipelines import FormatError, Volume, VolumeIndex, VolumeShape

BOX = Volume("box", (0, 0, 0), VolumeShape.box((16, 4, 4), (-1, 0, 0)))
BALL = Volume("ball", (0, 0, 0), VolumeShape.sphere(20))


def index_of(*volumes, **options):
    index = VolumeIndex(**options)
    index.rebuild(volumes)
    return index


def candidates(index, *point):
    return [volume.id for volume in index.candidates(point)]


def matches(index, points):
    found = index.query(points)
    return sorted(zip(found.point.tolist(), (each.id for each in found.volume), strict=True))


def holds(volume, points):
    """In float64, and with no grid."""
    low, high = np.array(volume.shape.low), np.array(volume.shape.high)
    local = np.asarray(points) - volume.position
    gaps = local - (low + high) / 2
    gaps = {"box": gaps[:, :0], "sphere": gaps, "cylinder": gaps[:, ::2]}[volume.shape.kind]
    is_near = np.sum(gaps**2, axis=1) <= ((high[0] - low[0]) / 2) ** 2
    return np.all((low <= local) & (local <= high), axis=1) & is_near


def brute_force(volumes, points):
    return sorted((n, v.id) for v in volumes for n in np.flatnonzero(holds(v, points)).tolist())


def test_a_point_reads_one_cell_and_the_large_volumes():
    index = index_of(BOX, BALL, cell_size=16, max_cells_per_volume=8)
    assert candidates(index, 16, 2, 2) == candidates(index, -0.5, 2, 2) == ["box", "ball"]
    assert candidates(index, 20.5, 2, 2) == ["box"] and candidates(index, 32, 2, 2) == []
    assert matches(index, [(16, 2, 2), (20, 2, 2)]) == [(0, "ball"), (0, "box")]


def test_edits_wait_and_the_first_snapshot_is_taken_out():
    index = index_of(BOX, cell_size=16)
    for x in (100, 200):
        index.mark_changed(BOX.moved_to((x, 0, 0)))
    assert candidates(index, 2, 2, 2) == ["box"] and matches(index, (2, 2, 2)) == [(0, "box")]
    index.apply_pending()
    assert [x for x in range(-2, 16) if candidates(index, 16 * x, 2, 2)] == [12, 13]


def test_a_removal_outlasts_other_edits_and_clearing_drops_them():
    index = index_of(BOX)
    index.mark_removed("box")
    index.mark_changed(BOX)
    index.apply_pending()
    assert index.is_empty and not index.volumes
    index.mark_changed(BOX)
    index.clear()
    index.apply_pending()
    assert index.is_empty


@pytest.mark.parametrize("size", [0, -2, 7, 8.0])
def test_a_cell_size_is_a_positive_even_integer(size):
    with pytest.raises(ValueError, match="positive, even integer"):
        VolumeIndex(size)


def test_the_cell_size_is_set_only_while_the_index_is_empty():
    index = index_of(dataclasses.replace(BOX, enabled=False))
    index.cell_size = 6
    index.rebuild([BOX])
    with pytest.raises(ValueError, match="only while the index is empty"):
        index.cell_size = 4
    assert index.cell_size == 6


@pytest.mark.parametrize("shift", [0, 30_000_000])
def test_boundaries_are_inside_however_far_out(shift):
    shapes = VolumeShape.box((0, 0, 0), (3, 4, 0.1)), VolumeShape.sphere(5)
    shapes += (VolumeShape.cylinder(3, 4),)
    index = index_of(*(Volume(shape.kind, (shift, 0, 0), shape) for shape in shapes))
    points = np.add([(3, 4, 0), (3.0001, 4, 0), (0, -0.0001, 0), (0, 0, 0.1)], (shift, 0, 0))
    everything = ["box", "cylinder", "sphere"]
    expected = [(0, name) for name in everything] + [(2, "sphere")]
    assert matches(index, points) == expected + [(3, name) for name in everything]


def test_thousands_of_volumes_and_no_pile_too_deep():
    random = np.random.default_rng(0)
    places = np.concatenate([random.uniform(-99, 99, (3000, 3)), np.zeros((40, 3))])
    volumes = [Volume(str(n), at, VolumeShape.sphere(1 + n % 9)) for n, at in enumerate(places)]
    points = np.concatenate([random.uniform(-99, 99, (500, 3)), [(0, 0, 0), (math.nan, 0, 0)]])
    assert matches(index_of(*volumes), points) == brute_force(volumes, points)


def test_a_snapshot_serves_under_jit_and_outlives_edits():
    index = index_of(BOX, BALL)
    grid, slots = index.grid, index.slots
    index.mark_removed(BALL)
    index.apply_pending()
    found = jax.jit(lambda grid, points: jaxcore.volumes_at(grid, points, room=1))(
        grid, np.float32([(1, 1, 1), (0, 9, 0), (99, 0, 0)])
    )
    assert found.count.tolist() == [2, 1, 0] and found.slots[2, 0] == -1
    assert slots[found.slots[1, 0]] is BALL


def test_shapes_are_read_and_turned():
    tree = {"Position": {"Y": 2}, "Shape": {"Type": "Cylinder", "Center": {"X": 2}, "Radius": 1}}
    volume = Volume.from_json("well", tree | {"TargetTypes": ["Npc"], "Cooldown": 3})
    assert volume == Volume(
        "well", (0, 2, 0), VolumeShape.cylinder(1, 0, (2, 0, 0)), True, "Npc", 3
    )
    assert_allclose(volume.shape.turned(math.pi / 2).low, (-1, 0, 1))
    assert_allclose(BOX.shape.turned(math.pi / 2).low, (-4, 0, -1))
    assert Volume.from_json("half", {"Shape": {"Type": "Box", "Min": {}}}).shape is None
    with pytest.raises(FormatError, match="volume odd: Type must be Box, Sphere or Cylinder"):
        Volume.from_json("odd", {"Shape": {"Type": "Cone"}})
    with pytest.raises(ValueError, match="volume box: a position must be three finite numbers"):
        BOX.moved_to((0, math.nan, 0))


HALVES = st.integers(-16, 16).map(lambda n: n / 2)  # so that many points lie on boundaries
POINTS, LENGTHS = st.tuples(HALVES, HALVES, HALVES), HALVES.map(abs)
NAMES = st.sampled_from("abcdefgh")
SHAPES = st.one_of(
    st.builds(VolumeShape.box, POINTS, POINTS),
    st.builds(VolumeShape.sphere, LENGTHS, POINTS),
    st.builds(VolumeShape.cylinder, LENGTHS, LENGTHS),
)
VOLUMES = st.builds(Volume, NAMES, POINTS, SHAPES, st.sampled_from([True, True, False]))
PROBES = np.random.default_rng(0).integers(-20, 20, (500, 3)) / 2


class Edits(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.index, self.applied, self.waiting = VolumeIndex(4, 30), {}, {}

    @rule(edits=st.lists(VOLUMES | NAMES, max_size=12))
    def edit_from_threads_beside_queries(self, edits):
        """The edits of one id keep their order, in a thread of their own."""

        def edit(name):
            for each in edits:
                if each == name:
                    self.index.mark_removed(name)
                    self.waiting[name] = None
                elif getattr(each, "id", None) == name:
                    self.index.mark_changed(each)
                    self.waiting[name] = self.waiting.get(name, each) and each

        with ThreadPoolExecutor(4) as threads:
            reading = threads.submit(self.agrees_with_brute_force)
            list(threads.map(edit, "abcdefgh"))
            reading.result()

    @rule(late=st.lists(VOLUMES, max_size=3))
    def apply_while_edits_arrive(self, late):
        late = [volume for volume in late if volume.id not in self.waiting]
        with ThreadPoolExecutor(1) as thread:
            thread.map(self.index.mark_changed, late)
            self.index.apply_pending()
        self.index.apply_pending()
        self.applied, self.waiting = self.applied | self.waiting | {v.id: v for v in late}, {}

    @rule(volumes=st.lists(VOLUMES, max_size=4), limit=st.integers(0, 99))
    def rebuild(self, volumes, limit):
        self.index.max_cells_per_volume = limit
        self.index.rebuild(volumes)
        self.applied, self.waiting = {volume.id: volume for volume in volumes}, {}

    @invariant()
    def agrees_with_brute_force(self):
        shown = [volume for volume in self.applied.values() if volume and volume.enabled]
        expected = brute_force(shown, PROBES)
        assert matches(self.index, PROBES) == expected and self.index.is_empty == (not shown)
        for n, name in expected[::20]:
            assert candidates(self.index, *PROBES[n]).count(name) == 1


TestEdits = Edits.TestCase
TestEdits.settings = settings(max_examples=15, stateful_step_count=15)


def test_a_floor_without_end():
    floor = VolumeShape.box((-3.4e38, -10, -1e99), (3.4e38, 0, 1e99))
    index = index_of(Volume("floor", (0, 0, 0), floor), BOX)
    assert matches(index, [(1, 1, 1), (9e8, -1, -5)]) == [(0, "box"), (1, "floor")]
