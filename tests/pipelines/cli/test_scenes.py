import sys

import numpy as np
import pandas as pd
import pytest
import rasterio
import trimesh

import voxjax as vx

MIDDLE = np.array([476_800.25, 5_274_500.25, 800.25])


@pytest.fixture
def crate(tmp_path, monkeypatch):
    """Its faces lie in the middle of cells of 0.5, which so span 2.5 each way."""
    monkeypatch.chdir(tmp_path)
    trimesh.creation.box((2, 2, 2)).apply_translation(MIDDLE).export("crate.obj")
    return "crate.obj", "--voxel-size", 0.5


def test_info_find_and_raycast_answer_in_the_files_coordinates(voxjax, crate):
    info = voxjax("info", *crate, "--json").json
    assert (info["block_cells"], info["bounds"]) == (98, [list(MIDDLE - 1.25), list(MIDDLE + 1.25)])
    assert "98 of 0.5 units" in voxjax("info", *crate).out
    for out, read in (("cells.csv", pd.read_csv), ("cells.parquet", pd.read_parquet)):
        assert voxjax("find", *crate, "solid", "--out", out, "--json").json["cells"] == 98
        assert abs(read(out)[["x", "y", "z"]] - MIDDLE).max(axis=1).eq(1).all()
    start = MIDDLE + np.array([0, 0, 9])
    np.savez("rays.npz", origins=[start] * 2, directions=[(0, 0, -1), (0, 0, 1)])
    assert voxjax("raycast", *crate, "rays.npz", "--out", "hits.npz", "--json").json["hit"] == 1
    with np.load("hits.npz") as hits:
        assert hits["distance"].tolist() == [7.75, np.inf] and hits["normal"][0].tolist() == [
            0,
            0,
            1,
        ]
        assert hits["point"][0].tolist() == [*MIDDLE[:2], 801.5]
    np.savez("lines.npz", starts=[start] * 2, ends=[MIDDLE, start + 1])
    voxjax("raycast", *crate, "lines.npz", "--sight", "--out", "seen.npy")
    assert np.load("seen.npy").tolist() == [False, True]


def test_render_map_and_convert_take_a_mesh(voxjax, crate, tmp_path):
    eye = (MIDDLE + 5).tolist()
    view = voxjax(
        "render", *crate, "--out", "a.png", "--width", 40, "--height", 30, "--eye", *eye, "--json"
    ).json
    assert view["eye"] == eye and np.allclose(view["target"], MIDDLE, rtol=0, atol=0.5)
    assert voxjax("map", *crate, "--out", "b.png").status == 0 and (tmp_path / "b.png").exists()
    for out in ("a.ply", "a.zarr", "a.vox"):
        assert voxjax("convert", *crate, "--out", out).status == 0
    assert trimesh.load("a.ply").bounds.tolist() == [list(MIDDLE - 1.25), list(MIDDLE + 1.25)]
    assert [vx.World.open(out).block_counts()[1:].sum() for out in ("a.zarr", "a.vox")] == [98, 98]
    voxjax("convert", "a.zarr", "--out", "b.glb")
    assert trimesh.load_scene("b.glb").extents.tolist() == [5, 5, 5]
    assert (
        voxjax("info", "a.ply", "--voxel-size", 5, "--up", "y", "--json").json["transform"][1][1]
        == 5
    )


def test_a_ply_file_without_faces_is_a_point_cloud(voxjax, tmp_path):
    trimesh.PointCloud([(0, 0, 0), (0, 0, 0), (3.5, 0.5, 0.5)]).export(path := tmp_path / "a.ply")
    info = voxjax("info", path, "--voxel-size", 1, "--json").json
    assert info["bounds"] == [[3, 0, 0], [4, 1, 1]]


def test_a_raster_and_a_tile_open_with_their_units(voxjax, data, tmp_path):
    tile = voxjax(
        "info", data / "measured/aerial/nebraska_feet.las", "--voxel-size", 2, "--json"
    ).json
    assert tile["unit"] == "US survey foot" and "building" in tile["blocks"]
    voxjax("convert", data / "measured/athens/dsm.tif", "--out", tmp_path / "a.tif")
    with (
        rasterio.open(tmp_path / "a.tif") as ours,
        rasterio.open(data / "measured/athens/dsm.tif") as theirs,
    ):
        assert (ours.crs, ours.transform) == (theirs.crs, theirs.transform)
        np.testing.assert_allclose(ours.read(), theirs.read())


def test_options_that_do_not_fit_the_file_are_refused(voxjax, crate, monkeypatch):
    voxjax("convert", *crate, "--out", "a.ply")
    vx.World.from_array([[[1]]], ["air", "stone"]).export("a.vox")
    for arguments, words in [
        (("info", "crate.obj"), "give --voxel-size"),
        (("info", "a.vox", "--voxel-size", 1), "--voxel-size and --up are for"),
        (("info", *crate, "--box", 0, 0, 0, 1, 1, 1), "--box is for worlds"),
        (("convert", "a.ply", "--voxel-size", 1, "--out", "a.ply"), "replace its own source"),
    ]:
        result = voxjax(*arguments)
        assert result.status == 2 and words in " ".join(result.err.split())
    monkeypatch.setitem(sys.modules, "trimesh", None)
    assert "voxjax[scenes]" in voxjax("info", *crate).err
