import datetime

import numpy as np
import pyproj
import pytest
import rasterio
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine

import voxjax as vx
from pipelines.scenes.sun import sun_path

TILT = np.radians(10)
Q = 21 / np.hypot(21, 40)


def write_raster(path, heights, transform, crs="EPSG:32633", **more):
    profile = {
        "height": heights.shape[0],
        "width": heights.shape[1],
        "count": 1,
        "dtype": heights.dtype,
    }
    with rasterio.open(path, "w", crs=crs, transform=transform, **profile, **more) as raster:
        raster.write(heights, 1)
    return path


def read(path):
    with rasterio.open(path) as raster:
        return raster.read()


def north_slope(size=300):
    return np.broadcast_to(np.arange(size)[:, None] * np.tan(TILT), (size, size))


def test_the_analytic_sky_views():
    canyon, courtyard = np.full((1500, 61), 20.0), np.full((61, 61), 20.0)
    canyon[:, 20:41] = courtyard[20:41, 20:41] = 0
    assert vx.Scene.from_heights(canyon).sky_view((30.5, 750, 0)) == pytest.approx(Q, abs=0.005)
    in_courtyard = vx.Scene.from_heights(courtyard).sky_view()
    assert in_courtyard[30, 30] == pytest.approx(4 / np.pi * Q * np.arctan(Q), abs=0.005)
    assert in_courtyard[0, 0] == 1
    assert_allclose(
        vx.Scene.from_heights(north_slope(40)).sky_view(), (1 + np.cos(TILT)) / 2, atol=0.005
    )


@pytest.mark.parametrize("degrees", [0, 10, 35, 90, 130])
@pytest.mark.parametrize("solid", [False, True])
def test_a_point_on_a_tilted_mesh_sees_its_share_of_the_sky(degrees, solid):
    turn = trimesh.transformations.rotation_matrix(np.radians(degrees), (1, 0.4, 0))
    slab = trimesh.creation.box((30, 30, 2)).apply_translation((0, 0, -1)).apply_transform(turn)
    points = np.random.default_rng(0).uniform(-3, 3, (20, 2)) @ turn[:3, :2].T
    factors = vx.Scene.from_mesh(slab, 0.25, solid).sky_view(points, turn[:3, 2])
    assert_allclose(factors, (1 + np.cos(np.radians(degrees))) / 2, atol=0.005)


@pytest.mark.parametrize(("latitude", "hours"), [(50, 5.51), (47.4, 6.31)])
def test_a_slope_does_not_shade_itself(latitude, hours):
    scene, place = vx.Scene.from_heights(north_slope(60)), (latitude, 14.0)
    assert_allclose(scene.sun_hours("2026-12-21", place=place), hours, atol=0.05)
    x, y = np.random.default_rng(0).uniform(1, 59, (2, 50))
    points = np.stack([x, y, (59.5 - y) * np.tan(TILT)], axis=1)
    assert_allclose(scene.sun_hours("2026-12-21", points=points, place=place), hours, atol=0.05)
    corners = [(x, y, (59.5 - y) * np.tan(TILT)) for x in (-90, 150) for y in (-90, 150)]
    mesh = vx.Scene.from_mesh((corners, [(0, 1, 2), (1, 2, 3)]), 1)
    normal = 0, np.sin(TILT), np.cos(TILT)
    assert_allclose(
        mesh.sun_hours("2026-12-21", None, points, normal, place=place), hours, atol=0.05
    )


def test_the_sun_is_nrels_and_dates_count_whole_days_of_the_place():
    path = sun_path("2003-10-17 19:30:00", "2003-10-17 12:31-07:00", 39.742476, -105.1786, most=9)
    assert_allclose(np.ravel(path), (194.340, 39.872, 1 / 60), atol=2e-3)
    flat = vx.Scene.from_heights(np.zeros((1, 1)))
    for longitude in (-170, 0, 170):
        assert flat.sun_hours(datetime.date(2026, 12, 21), place=(50, longitude)) == pytest.approx(
            7.86, abs=0.02
        )
    assert flat.sun_hours("2026-12-20", "2026-12-22", place=(50, 0)) == pytest.approx(
        3 * 7.86, abs=0.06
    )
    assert flat.sun_hours("2026-12-21", place=(80, 0)) == 0
    assert flat.sun_hours("2026-01-01", "2026-12-31", place=(0, 0)) == pytest.approx(4380, rel=2e-3)


@pytest.mark.parametrize(
    ("dates", "place", "words"),
    [
        (("2026-06-21",), None, "give place="),
        (("2026-06-21", "2026-06-01"), (0, 0), "must come after the start"),
        (("06/07/2026",), (0, 0), "is not a date such as"),
        (("2026-06-21",), (120, 30), "the latitude"),
    ],
)
def test_a_time_or_a_place_in_doubt_is_refused(dates, place, words):
    with pytest.raises(ValueError, match=words):
        vx.Scene.from_heights(np.zeros((1, 1))).sun_hours(*dates, place=place)


def test_a_files_sun_stands_in_true_south_at_its_own_noon(tmp_path):
    """At 21 E and 70 N, true north is 5.6 degrees to the west of the north of UTM's zone 33."""
    heights = np.zeros((101, 101), np.float32)
    heights[100, 50] = 120
    transform = Affine(1, 0, 728_650, 0, -1, 7_777_200)
    scene = vx.Scene.from_heights(write_raster(tmp_path / "a.tif", heights, transform))
    hours = scene.sun_hours("2026-06-13 10:35:30", "2026-06-13 10:36:30")
    assert np.flatnonzero(hours[0] == 0).tolist() == [50 - round(100 * np.tan(np.radians(5.64)))]


@pytest.mark.parametrize(("crs", "metres"), [("EPSG:32633", 1), ("EPSG:6880", 1200 / 3937)])
def test_foliage_lets_a_share_through_by_the_metres_in_it(tmp_path, crs, metres):
    path = write_raster(
        tmp_path / "a.tif", np.full((400, 400), 100.0), Affine(1, 0, 5e5, 0, -1, 5e5), crs
    )
    canopies = [
        (np.full((400, 400), 106.0), np.full((400, 400), 102.0)),
        (np.full((400, 400), 6), np.full((400, 400), 2)),
    ]
    for canopy in canopies:
        scene, point, depth_of_1 = (
            vx.Scene.from_heights(path, canopy),
            (5e5 + 200, 5e5 - 200, 100),
            0.5 / metres,
        )
        assert scene.sky_view(point, leaf_density=depth_of_1) == pytest.approx(0.2194, abs=0.002)
        assert scene.sunlight(70, 30, point, leaf_density=depth_of_1) == pytest.approx(
            np.exp(-2), abs=1e-4
        )
        assert scene.sunlight(70, 30, point, leaf_density=np.inf) == 0
        assert scene.sunlight(70, 30, point, leaf_density=0) == 1
    usual = vx.Scene.from_heights(path, np.full((400, 400), 8))
    assert usual.raycast(point, (0, 0, 1)).distance == 2


@pytest.mark.parametrize("has_trees", [False, True])
def test_athens_agrees_with_umep(measured, has_trees):
    folder = measured / "athens"
    canopy = (folder / "canopy_top.tif", folder / "canopy_bottom.tif") if has_trees else None
    scene = vx.Scene.from_heights(folder / "dsm.tif", canopy)
    (surface,), (ground,), (expected,), (past_trees,), lit = (
        read(folder / f"{name}.tif")
        for name in ("dsm", "dem", "umep_svf", "umep_svf_trees", "umep_sunlit")
    )
    is_ground = surface - ground < 0.5
    expected = expected - has_trees * (1 - past_trees) * 0.97
    errors = abs(scene.sky_view(scene.surface()[is_ground][::7]) - expected[is_ground][::7])
    assert errors.mean() < 0.02
    for band, sun in enumerate([(90, 30), (180, 60), (270, 45)]):
        theirs = lit[band] * lit[band + 3] if has_trees else lit[band]
        assert np.mean(((scene.sunlight(*sun) > 0.5) == theirs)[is_ground]) >= 0.99


TRANSFORMS = {
    "north up": Affine(2, 0, 500_001, 0, -2, 5_500_001),
    "south up": Affine(2, 0, 500_001, 0, 2, 5_500_001),
    "oblong": Affine(3, 0, 500_001, 0, -2, 5_500_001),
    "turned": Affine.translation(500_001, 5_500_001) @ Affine.rotation(30) @ Affine.scale(2, -2),
}


@pytest.mark.parametrize("voxel_size", [None, 0.7])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_raster_lies_at_its_place_and_a_survey_is_written_there(tmp_path, name, voxel_size):
    stored, transform = np.full((20, 30), 50, np.int16), TRANSFORMS[name]
    stored[3:8, 4:9], stored[15, 20] = 250, -9999
    path = write_raster(tmp_path / "a.tif", stored, transform, nodata=-9999)
    with rasterio.open(path, "r+") as raster:
        raster.scales, raster.offsets = [0.1], [100]
    scene = vx.Scene.from_heights(path, voxel_size=voxel_size)
    tower, hole = (transform @ (column + 0.5, row + 0.5) for row, column in ((5, 6), (15, 20)))
    assert_allclose(scene.surface()[5, 6], (*tower, 125), rtol=0, atol=1e-6)
    heights = scene.raycast([(*tower, 200), (*hole, 200)], (0, 0, -1))
    assert (
        heights.hit.tolist() == [True, False]
        and 125 - scene.voxel_size < heights.point[0, 2] <= 125
    )
    factors = scene.sky_view(samples=64)
    assert np.isnan(factors[15, 20]) and factors[5, 6] == 1 and 0.4 < np.nanmin(factors) < 0.7
    scene.export(tmp_path / "sky.tif", [factors, 1 - factors])
    with rasterio.open(tmp_path / "sky.tif") as raster:
        assert raster.crs == "EPSG:32633" and raster.transform.almost_equals(transform, 1e-7)
        assert_array_equal(raster.read(), [factors, 1 - factors])
        assert raster.read(1, masked=True).mask.sum() == 1


def test_cells_that_are_wider_than_pixels_bury_none_of_them():
    heights = np.random.default_rng(0).uniform(0, 9, (40, 40))
    assert vx.Scene.from_heights(heights, voxel_size=2.5).sky_view(samples=32).min() > 0


def test_a_raster_that_cannot_be_a_scene_is_refused(tmp_path):
    heights, transform = np.zeros((4, 4)), TRANSFORMS["north up"]
    path = write_raster(tmp_path / "a.tif", heights, transform)
    degrees = write_raster(
        tmp_path / "b.tif", heights, Affine(1e-4, 0, 23, 0, -1e-4, 38), "EPSG:4326"
    )
    no_unit = write_raster(tmp_path / "d.tif", np.eye(4), Affine(1e-4, 0, 23, 0, -1e-4, 38), None)
    elsewhere = write_raster(tmp_path / "c.tif", heights, TRANSFORMS["oblong"])
    for arguments, options, words in [
        ((degrees,), {}, "b.tif.*in degrees.*reproject"),
        ((path, elsewhere), {}, "canopy must lie on the surface's own grid"),
        ((path,), {"voxel_size": 1e-4}, "too fine"),
        ((no_unit,), {}, "d.tif.*seems to be in degrees"),
        ((heights,), {"pixel_size": 0}, "pixel_size must be"),
        ((heights * np.nan,), {}, "has no heights"),
    ]:
        with pytest.raises(ValueError, match=words):
            vx.Scene.from_heights(*arguments, **options)


def test_pictures_drape_a_survey_where_it_belongs(tmp_path):
    heights, values = np.zeros((40, 40)), np.zeros((40, 40))
    values[:20, 20:] = 1  # the north-east
    scene = vx.Scene.from_heights(write_raster(tmp_path / "a.tif", heights, TRANSFORMS["north up"]))
    view = {"eye": (500_041, 5_499_960, 150), "target": (500_041, 5_499_961, 0), "size": (400, 300)}
    for picture in (
        vx.draw.top_down(scene, values, label="$a"),
        vx.draw.scene(scene, values, **view),
    ):
        pixels = picture.pixels[:, 80:-130].astype(int)
        bright, dark = (
            np.argwhere(abs(pixels - colour).sum(axis=-1) < 6).mean(axis=0)
            for colour in ((252, 254, 164), (0, 0, 3))
        )
        assert bright[0] < dark[0] - 30 and bright[1] > dark[1] + 30
    with pytest.raises(ValueError, match=r"its pixels' shape \(40, 40\)"):
        vx.draw.top_down(scene, values[1:])


def test_a_coarse_raster_keeps_a_ridge_that_is_lower_than_its_pixels_are_wide():
    heights = np.zeros((12, 12))
    heights[6] = 25  # from y = 150 to 180
    scene = vx.Scene.from_heights(heights, pixel_size=30)
    over_it = scene.line_of_sight([(99, 9, 2), (99, 9, 26)], [(99, 300, 2), (99, 300, 26)])
    assert over_it.tolist() == [False, True]
    # The shadow is 25 / tan(10) = 142 long, and the pixels' middles lie 15, 45 and so on behind it.
    assert scene.sunlight(180, 10)[:, 3].tolist() == [1, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("none", [-9999, -32768, -3.4e38, 3.4e38, np.inf])
def test_nodata_that_nobody_declared_is_no_height_and_no_tree(none):
    ground, tops = np.full((8, 8), 100.0), np.full((8, 8), float(none))
    ground[0], tops[3:5, 3:5] = none, 115
    scene = vx.Scene.from_heights(ground, tops)
    assert scene.bounds[:, 2].tolist() == [98, 115] and np.isnan(scene.surface()[0, :, 2]).all()


def test_a_canopy_on_low_ground_counts_from_it_if_its_fringes_would_be_buried():
    ground, trees = np.full((8, 8), 10.0), np.zeros((8, 8))
    trees[2:6, 2:6], trees[1, 2:6] = 15, 4
    assert vx.Scene.from_heights(ground, trees).bounds[1, 2] == 25
    assert vx.Scene.from_heights(ground, (trees + 10) * (trees > 0)).bounds[1, 2] == 25


def test_giving_a_files_own_place_changes_nothing(tmp_path):
    heights = np.zeros((30, 30))
    heights[12:18, 12:18] = 12
    path = write_raster(tmp_path / "a.tif", heights, Affine(1, 0, 6e6, 0, -1, 4.4e6), "EPSG:3035")
    place = pyproj.Transformer.from_crs(3035, 4326).transform(4.4e6 - 15, 6e6 + 15)
    scene = vx.Scene.from_heights(path)
    assert_allclose(scene.sun_hours("2026-03-21", place=place), scene.sun_hours("2026-03-21"))


def test_a_time_without_an_end_runs_to_the_places_midnight():
    plain, place = vx.Scene.from_heights(np.zeros((1, 1))), (0, 90)
    assert plain.sun_hours("2026-04-15 06:00", place=place) == pytest.approx(6, abs=0.05)


def test_masked_values_are_written_as_nodata(tmp_path):
    vx.Scene.from_heights(np.zeros((3, 3))).export(
        tmp_path / "a.tif", np.ma.masked_equal(np.eye(3, dtype=int), 1)
    )
    with rasterio.open(tmp_path / "a.tif") as raster:
        assert_array_equal(raster.read(1, masked=True).mask, np.eye(3))
