import jax
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

import voxjax as vx
from jaxcore.native import library
from jaxcore.scans import OCTOMAP_RULE
from pipelines.scenes import tracing
from tests.reference.scenes import scan_counts


def scans_of(folder, case):
    if case.startswith("single"):
        return [(np.loadtxt(folder / "scan.dat.bz2"), (0, 0, 0.4))]
    target, source = (
        np.array(trimesh.load(folder / f"{name}.ply", process=False).vertices)
        for name in ("target", "source")
    )
    pair = [(target, (0, 0, 0)), (source, np.loadtxt(folder / "T_target_source.txt"))]
    return pair * (6 if case.endswith("x6") else 1)


def in_order(occupancy):
    known = occupancy.cells()
    return [field[np.lexsort(known.centre.T)] for field in known]


def counts_in(occupancy):
    known = occupancy.cells()
    cells = list(map(tuple, np.floor(known.centre / occupancy.voxel_size).astype(int).tolist()))
    return tuple(
        {cell: n for cell, n in zip(cells, counts.tolist(), strict=True) if n}
        for counts in known[2:]
    )


@pytest.mark.parametrize(
    ("case", "size", "reach"),
    [("single", 0.1, np.inf), ("single_10m", 0.1, 10), ("pair", 0.2, 30), ("pair_x6", 0.2, 30)],
)
def test_real_scans_give_octomaps_log_odds_in_every_cell(measured, case, size, reach):
    occupancy = vx.OccupancyMap(size)
    for points, origin in scans_of(measured / "scans", case):
        occupancy.insert(points, origin, reach)
    recorded = np.load(measured / "scans/octomap_log_odds.npz")
    expected, first = recorded[case], recorded[f"{case}_first_cell"]
    cells = np.argwhere(~np.isnan(expected))
    assert_array_equal(occupancy.log_odds((cells + first + 0.5) * size), expected[*cells.T])
    assert len(occupancy.cells().centre) == len(cells)
    scene, is_occupied = occupancy.scene(), expected[*cells.T] >= 0
    assert scene.world.block_counts()[1] == is_occupied.sum()
    assert scene.blocks_at((cells[is_occupied] + first + 0.5) * size).all()


BEAMS = {
    "anywhere": lambda random: (random.uniform(-40, 40, (1500, 3)), (0.3, -7.6, 2.2)),
    "through edges": lambda random: (
        random.integers(-30, 30, (1500, 3)) / 2 + 0.5,
        (0.5, 0.5, 0.25),
    ),
    "from a corner": lambda random: (
        random.integers(1, 20, (1500, 3)) * random.choice([-1.0, 0.5], (1500, 3)),
        (8, 0, -16),
    ),
    "far and wide": lambda random: (random.uniform(-2500, 2500, (12, 3)), (3.3, 1.2, 0.7)),
}


@pytest.mark.parametrize("shift", [0, 2.0**33])
@pytest.mark.parametrize("name", BEAMS)
def test_counts_are_those_of_a_plain_walk(name, shift):
    ends, start = (
        np.round(np.multiply(part, 1024)) / 1024 + shift
        for part in BEAMS[name](np.random.default_rng(0))
    )
    occupancy = vx.OccupancyMap(1)
    occupancy.insert(ends, start)
    passes, hits = scan_counts(ends, start)
    assert counts_in(occupancy) == (passes, hits)
    assert occupancy.counts(start) == (passes[tuple(np.floor(start))], hits[tuple(np.floor(start))])


@pytest.mark.parametrize("name", list(BEAMS)[:3])
def test_the_kernel_updates_a_dense_grid_as_the_map_does(backend, name):
    ends, start = (
        np.round(np.multiply(part, 16)) / 16 for part in BEAMS[name](np.random.default_rng(1))
    )
    ends[:2] = (np.nan, 0, 0), start
    occupancy, grid, low = (
        vx.OccupancyMap(1),
        np.full((37, 20, 45), np.nan, np.float32),
        np.array([-9, -10, -20]),
    )
    insert = jax.jit(
        lambda grid, ends: vx.kernels.insert_scan(
            grid, ends, start, origin_cell=-low, backend=backend
        )
    )
    for some in [ends[:700], ends[700:1400]] * 6:
        occupancy.insert(some, start)
        grid = insert(grid, some)
    expected = occupancy.log_odds(np.stack(np.indices(grid.shape), axis=-1) + low + 0.5)
    assert_array_equal(grid, expected)
    assert (np.nanmin(expected), np.nanmax(expected)) == tuple(np.float32(OCTOMAP_RULE[2:]))


def test_the_kernel_cuts_beams_and_maps_over_scans(backend):
    def insert(reach):
        return vx.kernels.insert_scan(
            np.full((5, 1, 1), np.nan), [(3.5, 0.5, 0.5)], (0.5, 0.5, 0.5), reach, backend=backend
        )

    hit, miss = OCTOMAP_RULE[:2]
    expected = [[miss, miss, np.nan, np.nan, np.nan], [miss, miss, miss, hit, np.nan]]
    assert_allclose(jax.vmap(insert)(np.float32([2, 3]))[..., 0, 0], expected, rtol=1e-6)


@pytest.mark.parametrize("name", BEAMS)
def test_a_map_without_the_native_kernels_is_the_same(monkeypatch, name):
    ends, start = BEAMS[name](np.random.default_rng(0))
    ends[:2] = (np.nan, 0, 0), start
    maps = vx.OccupancyMap(0.5), vx.OccupancyMap(0.5)
    for occupancy in maps:
        for reach, shift in ((np.inf, 0), (12, 0), (0, 0), (30, 1e7)):
            occupancy.insert(ends + shift, np.add(start, shift), reach)
        occupancy.insert(np.zeros((0, 3)), start)
        with pytest.raises(ValueError, match="give a max_range"):
            occupancy.insert([(4e4, 0, 0)], start)
        monkeypatch.setattr(library, "instruction_set", lambda: None)
    for native, portable in zip(*map(in_order, maps), strict=True):
        assert_array_equal(native, portable)


def test_threads_and_a_wrong_guess_of_the_room_change_nothing(monkeypatch):
    ends, start = np.random.default_rng(0).normal(0, 60, (9000, 3)), (0.3, -7.6, 2.2)
    maps = vx.OccupancyMap(1), vx.OccupancyMap(1)
    maps[0].insert(ends, start)
    monkeypatch.setenv("VOXJAX_THREADS", "1")
    monkeypatch.setattr(tracing, "_FIRST_SLOTS", 1)
    maps[1].insert(ends, start)
    for ours, theirs in zip(*(each.cells() for each in maps), strict=True):
        assert_array_equal(ours, theirs)


def test_a_scan_of_too_many_bricks_is_refused_and_changes_nothing(monkeypatch):
    monkeypatch.setattr(tracing, "_MOST_BRICKS", 5)
    occupancy = vx.OccupancyMap(1)
    with pytest.raises(ValueError, match="use a larger voxel_size"):
        occupancy.insert([(99, 0, 0)], (0, 0, 0))
    assert len(occupancy.cells().centre) == 0


def test_the_longest_beams_are_traced_whole():
    ends = np.add([[-37_837], [37_836]], (0.5, 0.25, 0.125))
    occupancy = vx.OccupancyMap(1)
    occupancy.insert(ends, (0.25, 0.5, 0.75))
    known = occupancy.cells()
    assert known.passes.sum() == 3 * (37_837 + 37_836) and occupancy.counts(ends).ended.all()


def test_a_saved_map_goes_on_as_it_would_have(tmp_path):
    ends, start = BEAMS["anywhere"](np.random.default_rng(0))
    occupancy, path = vx.OccupancyMap(0.7), tmp_path / "map.npz"
    occupancy.save(path)
    assert np.isnan(vx.OccupancyMap.open(path).log_odds(start))
    occupancy.insert(ends[:700], start)
    occupancy.insert(ends + 5e6, np.add(start, 5e6))
    occupancy.save(path)
    maps = occupancy, vx.OccupancyMap.open(path)
    for each in maps:
        each.insert(ends[700:], start, max_range=20)
    for ours, theirs in zip(*(each.cells() for each in maps), strict=True):
        assert_array_equal(ours, theirs)
    for content in (path.read_bytes()[:-900], b"", b"PK nonsense"):
        path.write_bytes(content)
        with pytest.raises(vx.FormatError, match=r"map\.npz: it is not a whole occupancy map"):
            vx.OccupancyMap.open(path)
    np.savez(path, occupancy_version=2)
    with pytest.raises(vx.FormatError, match="a newer voxjax"):
        vx.OccupancyMap.open(path)


def test_what_is_no_return_is_skipped_and_a_refused_scan_changes_nothing():
    occupancy = vx.OccupancyMap(0.1)
    occupancy.insert(
        [(np.nan, 0, 0), (np.inf, 1, 1), (0, 0, 0)],
        trimesh.transformations.translation_matrix((1, 2, 3)),
    )
    occupancy.insert(np.zeros((0, 3)), (0, 0, 0))
    for arguments, words in [
        (([(1, 1, 1), (5e6, 0, 0)], (0, 0, 0)), "give a max_range"),
        (([(1, 1, 1)], (np.nan, 0, 0)), "origin must be finite"),
        (([(1, 1, 1)], np.zeros((2, 3))), "one point or a 4 x 4 pose"),
        (([(1, 1, 1)], (0, 0, 0), -1), "max_range"),
    ]:
        with pytest.raises(ValueError, match=words):
            occupancy.insert(*arguments)
    assert len(occupancy.cells().centre) == 0
    with pytest.raises(ValueError, match="no cell of this map is occupied"):
        occupancy.scene()
