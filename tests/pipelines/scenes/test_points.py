import contextlib
import re

import laspy
import numpy as np
import pyproj
import pytest
import rasterio
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

import voxjax as vx
from pipelines.scenes import cells as scene_cells


def write_las(path, points, classes, crs=None, withheld=0, scale=0.001):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = [scale] * 3, np.floor(np.min(points, axis=0))
    if crs:
        header.add_crs(pyproj.CRS(crs))
    las = laspy.LasData(header)
    las.x, las.y, las.z = np.transpose(points)
    las.classification, las.withheld = classes, np.broadcast_to(withheld, len(classes))
    las.write(path)
    return path


@pytest.mark.parametrize(
    ("name", "size", "unit"),
    [("topography.laz", 1, "metre"), ("nebraska_feet.las", 0.7, "US survey foot")],
)
def test_a_real_tile_keeps_its_cells_classes_and_unit(measured, tmp_path, name, size, unit):
    las = laspy.read(path := measured / "aerial" / name)
    points, classes = (
        las.xyz[las.classification != 7],
        np.asarray(las.classification)[las.classification != 7],
    )
    scene = vx.Scene.from_points(path, size)
    assert scene.unit == unit and pyproj.CRS(scene.crs) == las.header.parse_crs()
    cells = np.floor(points / size)
    assert scene.world.block_counts()[1:].sum() == len(np.unique(cells, axis=0))
    names = np.array(scene.world.block_names)[scene.blocks_at((cells + 0.5) * size)]
    assert set(names[classes == 2]) <= {"ground", "building"} and all(names != "")
    assert_allclose(
        scene.bounds, np.array([cells.min(axis=0), cells.max(axis=0) + 1]) * size, rtol=0, atol=1e-6
    )

    scene.export(tmp_path / "top.tif")
    with rasterio.open(tmp_path / "top.tif") as raster:
        assert pyproj.CRS(raster.crs.to_wkt()).equals(
            las.header.parse_crs()
        ) and raster.res == pytest.approx((size, size))
        solid = points[~np.isin(classes, (3, 4, 5))]
        highest = solid[solid[:, 2].argmax()]
        assert 0 < raster.read(1)[raster.index(*highest[:2])] - highest[2] <= size
    scene.export(tmp_path / "tile.ply")
    assert_allclose(trimesh.load(tmp_path / "tile.ply").bounds, scene.bounds, rtol=0, atol=1e-6)
    scene.export(tmp_path / "tile.glb")
    metres = np.ptp(scene.bounds, axis=0) * (1200 / 3937 if "foot" in unit else 1)
    assert_allclose(trimesh.load_scene(tmp_path / "tile.glb").extents, metres[[0, 2, 1]], atol=1e-3)


def test_noise_and_withheld_points_go_and_a_building_wins_its_cell(tmp_path):
    points = [(x + 0.5, 0.5, 0.5) for x in (0, 0, 0, 1, 2, 3, 4, 5)]
    path = write_las(
        tmp_path / "a.laz", points, [5, 6, 2, 7, 18, 2, 0, 40], withheld=[0] * 5 + [1, 0, 0]
    )
    scene = vx.Scene.from_points(path, 1)
    names = [scene.world.block_names[block] or "air" for block in scene.blocks_at(points[2:])]
    assert names == ["building", "air", "air", "air", "unclassified", "class_40"]


def test_heights_in_another_unit_are_converted(tmp_path):
    path = write_las(tmp_path / "a.las", [(500_000.5, 4_500_000.5, 1000)], [2], "EPSG:26914+6360")
    scene = vx.Scene.from_points(path, 1)
    assert scene.unit == "metre" and scene.bounds[0, 2] == 304


@pytest.mark.parametrize(
    ("crs", "point", "words"),
    [("EPSG:4326", (23.7, 38, 9), "in degrees"), ("EPSG:3857", (1e6, 6_446_276, 9), "1.56 times")],
)
def test_coordinates_that_are_no_lengths_are_refused(tmp_path, crs, point, words):
    with pytest.raises(vx.FormatError, match=f"a.las.*{words}.*reproject"):
        vx.Scene.from_points(write_las(tmp_path / "a.las", [point], [2], crs), 1)


def test_a_tile_that_is_cut_short_is_refused(measured, tmp_path):
    whole = (measured / "aerial/nebraska_feet.las").read_bytes()
    for lacking in (3000, 3001):
        (tmp_path / "a.las").write_bytes(whole[:-lacking])
        with pytest.raises(vx.FormatError, match=r"a\.las"):
            vx.Scene.from_points(tmp_path / "a.las", 1)


def test_a_sweep_in_ply_has_no_cell_for_its_zeros(measured):
    points = np.array(trimesh.load(measured / "scans/target.ply", process=False).vertices)
    points = points[points.any(axis=1)]
    scene = vx.Scene.from_points(measured / "scans/target.ply", 0.2)
    assert scene.blocks_at((0, 0, 0)) == 0
    assert scene.world.block_counts()[1] == len(np.unique(np.floor(points / 0.2), axis=0))


@pytest.mark.parametrize("kind", ["float", "float32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_ply_file_in_text_keeps_all_its_digits(tmp_path, kind, newline):
    """At this northing, float32 has steps of half a metre."""
    lines = ["ply", "format ascii 1.0", "element vertex 1"]
    lines += [*(f"property {kind} {axis}" for axis in "xyz"), "end_header"]
    (path := tmp_path / "a.ply").write_text(
        "\n".join([*lines, "476800.13 5274500.23 800.33", ""]), newline=newline
    )
    low, _ = vx.Scene.from_points(path, 0.1).bounds
    assert_allclose(low, (476_800.1, 5_274_500.2, 800.3), rtol=0, atol=1e-6)


@pytest.mark.parametrize("up", "xyz")
def test_cells_are_half_open_along_the_sources_axes(up):
    scene = vx.Scene.from_points([(1, -2, 3), (np.nan, 0, 0)], 0.5, up)
    assert_array_equal(scene.bounds, [(1, -2, 3), (1.5, -1.5, 3.5)])
    assert scene.blocks_at([(1, -2, 3), (1, -1.5, 3), (1.5, -2, 3), (1, -2, 3.5)]).tolist() == [
        1,
        0,
        0,
        0,
    ]
    assert np.linalg.det(scene.transform) > 0  # it mirrors nothing


def with_keys(path, points, keys):
    """Writes a LAS 1.2 file, whose coordinate system is just GeoTIFF's keys."""
    directory = laspy.vlrs.known.GeoKeyDirectoryVlr()
    directory.geo_keys = [laspy.vlrs.known.GeoKeyEntryStruct(id, 0, 1, n) for id, n in keys.items()]
    directory.geo_keys_header.number_of_keys = len(keys)
    las = laspy.create(point_format=1, file_version="1.2")
    las.header.vlrs.append(directory)
    las.x, las.y, las.z = np.transpose(points)
    las.write(path)
    return path


@pytest.mark.parametrize(
    ("keys", "unit", "height"),
    [
        ({3072: 26918, 4096: 6360}, "metre", 304),
        ({3072: 26918, 4096: 5103, 4099: 9002}, "metre", 304),
        ({3072: 26918, 4096: 5103}, "metre", 1000),
        ({1024: 1, 2048: 4269, 3072: 32767, 3076: 9002}, "foot", 1000),
        ({1024: 1, 2048: 4269, 3072: 32767}, None, 1000),
    ],
)
def test_units_are_read_from_geotiffs_keys(tmp_path, keys, unit, height):
    scene = vx.Scene.from_points(with_keys(tmp_path / "a.las", [(5e5, 4.5e6, 1000.5)], keys), 1)
    assert (scene.unit, scene.bounds[0, 2]) == (unit, height)


@pytest.mark.parametrize("wkt", [None, "", 'PROJCS["unknown"]'])
def test_the_tile_in_feet_is_the_same_by_its_keys_alone(measured, tmp_path, wkt):
    """They name a system in metres, and then override its unit."""
    las = laspy.read(path := measured / "aerial/nebraska_feet.las")
    las.header.vlrs.extract("WktCoordinateSystemVlr")
    if wkt is not None:
        las.header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(wkt))
    las.write(tmp_path / "a.las")
    with pytest.warns(vx.DamageWarning) if wkt else contextlib.nullcontext():
        by_keys, by_wkt = (vx.Scene.from_points(each, 1) for each in (tmp_path / "a.las", path))
    assert by_keys.unit == "US survey foot"
    assert_array_equal(by_keys.bounds, by_wkt.bounds)
    assert_allclose(by_keys.sun_hours("2026-03-01"), by_wkt.sun_hours("2026-03-01"), atol=0.02)


@pytest.mark.parametrize("size", [0.1, 0.2, 0.3])
def test_every_point_lies_in_a_block_however_its_quotient_rounds(size):
    points = np.random.default_rng(0).uniform(-9, 9, (2000, 3)).round(1)
    occupancy = vx.OccupancyMap(size)
    occupancy.insert(points, (0.01, 0, 0))
    for scene in (vx.Scene.from_points(points, size), occupancy.scene()):
        assert scene.blocks_at(points).all() and scene.blocks_at((1e30, 0, -1e30)) == 0


def test_a_size_that_is_too_fine_is_refused_with_one_that_fits(monkeypatch):
    monkeypatch.setattr(scene_cells, "MOST_MIXED", 100)
    points = np.random.default_rng(0).uniform(0, (100, 100, 3), (9000, 3))
    with pytest.raises(ValueError, match="too fine") as refusal:
        vx.Scene.from_points(points, 0.005)
    advised = float(re.search(r"use (\S+) or more", str(refusal.value))[1])
    assert advised < 1 and vx.Scene.from_points(points, advised).blocks_at(points).all()
