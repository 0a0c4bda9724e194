import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jaxcore import available_backends
from pipelines import __version__
from tests.builders.minecraft import chunk, section, write_region


def pixels_of(path):
    with Image.open(path) as picture:
        return np.asarray(picture).astype(int)


def test_demo(voxjax):
    result = voxjax("demo", "--json").json
    assert result["rays"] == 1_000_000
    assert min(result["rays_per_second"], result["cells_per_second"]) > 0
    red, green, blue = np.moveaxis(pixels_of(result["picture"]), -1, 0)
    for first, *others in ((red, green, blue), (green, red, blue), (blue, red, green)):
        assert np.count_nonzero(first > np.maximum(*others) + 80) > 200  # lamps of each colour


def test_info(voxjax, meadow):
    result = voxjax("info", meadow, "--json").json
    assert result["blocks"] == {"grass_block": 1023, "glowstone": 1}
    assert (result["chunks"], result["fluid_cells"]) == (1, 1)
    assert result["bounds"] == [[0, -64, 0], [16, 320, 16]]
    assert result["backends"] == list(available_backends())
    assert "1,023  grass_block" in voxjax("info", meadow).out
    assert "back ends" in voxjax("info").out


def test_a_box_with_negative_corners(voxjax, meadow):
    result = voxjax("info", meadow, "--box", -5, -5, -5, 2, 2, 2, "--json").json
    assert result["blocks"] == {"grass_block": 8}


def test_render_frames_the_world_and_shows_its_light(voxjax, meadow):
    small = ("--width", 96, "--height", 64)
    assert voxjax("render", meadow, "--out", "day.png", *small).status == 0
    red, green, blue = np.moveaxis(pixels_of("day.png"), -1, 0)
    is_grass = green > np.maximum(red, blue)
    assert is_grass.shape == (64, 96)
    assert is_grass.mean() > 0.15
    assert not (is_grass[0].any() or is_grass[:, [0, -1]].any())

    from_above = ("--eye", 8.5, 28, 8.5, "--target", 8.5, 0, 8.5, "--daylight", 0)
    voxjax("render", meadow, "--out", "night.png", *small, *from_above)
    night = pixels_of("night.png")[..., 1]
    assert night[32, 56] > night[32, 68] > night[6, 22] + 20


def test_check_tells_never_lit_from_differing(voxjax, meadow, tmp_path):
    unlit = voxjax("relight", meadow, "--check", "--json")
    assert (unlit.status, unlit.json["counts"]["never_lit"]) == (0, 24)

    chunks = {(x, z): chunk(x, z) for x in range(3) for z in range(3)}
    stale = write_region(tmp_path, chunks | {(1, 1): chunk(1, 1, [section(2, block=1)])})
    checked = voxjax("relight", stale, "--check", "--json")
    assert checked.status == 1
    fault = {"cell": [16, 32, 16], "channel": "block", "stored": 1, "fresh": 0}
    assert checked.json["differing"] == [{"section": [1, 2, 1], "cells": 4096} | fault]
    assert (
        "4,096 of 4,096 cells in section (1, 2, 1); at (16, 32, 16), block light is stored as 1 "
        "and should be 0"
    ) in voxjax("relight", stale, "--check").out


def test_a_strict_check_fails_until_the_world_is_lit(voxjax, meadow):
    assert voxjax("relight", meadow, "--check", "--strict").status == 1
    assert voxjax("relight", meadow, "--out", "lit").status == 0
    assert voxjax("relight", "lit", "--check", "--strict").status == 0
    assert "goes with --check" in voxjax("relight", meadow, "--out", "other", "--strict").err


def test_unknown_blocks_are_one_warning_and_names_stay_text(voxjax, tmp_path):
    region = write_region(tmp_path, {(0, 0): chunk(0, 0, [section(0, "=mod:\x1b\nboom")])})
    Path("rays.csv").write_text("ox,oy,oz,dx,dy,dz\n1,1,1,0,1,0\n")
    outcome = voxjax("raycast", region, "rays.csv", "--out", "hits.csv")
    assert outcome.err.startswith(
        r"voxjax: warning: no definition for =mod:\x1b\nboom (4,096 cells)"
    )
    assert outcome.err.count("\n") == 1
    assert r",'=mod:\x1b\nboom" in Path("hits.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("info", "absent"), "absent: no such file or folder"),
        (("info", "r.0.0.mca"), "r.0.0.mca: the file is cut short"),
        (("info", "MEADOW", "--blocks", "absent.json"), "absent.json: no such file"),
        (("relight", "MEADOW"), "relight needs one of --out, --in-place and --check"),
        (
            ("relight", "MEADOW", "--check", "--calculation", "flood"),
            "Minecraft's rules need seamless",
        ),
        (("render", "MEADOW", "--out", "absent/x.png"), "the folder absent does not exist"),
        (("render", "MEADOW", "--out", "r.0.0.mca"), "must end in .png"),
        (("raycast", "MEADOW", "absent.csv", "--out", "hits.csv"), "absent.csv: No such file"),
    ],
)
def test_failures_are_one_line(voxjax, meadow, arguments, message):
    Path("r.0.0.mca").write_bytes(b"short")
    outcome = voxjax(*(meadow if argument == "MEADOW" else argument for argument in arguments))
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert outcome.err.startswith("voxjax: error: ")
    assert message in outcome.err


def test_the_version(voxjax):
    assert voxjax("--version") == (0, f"voxjax {__version__}\n", "")


def test_help_lists_every_command_without_importing_jax(voxjax):
    program = "import sys; sys.modules['jax'] = None; from pipelines.cli.app import main; main()"
    listed = subprocess.run(
        [sys.executable, "-c", program, "--help"], capture_output=True, text=True
    )
    names = re.findall(r"^  (\w+)  ", listed.stdout, re.MULTILINE)
    assert len(names) == 12
    for name in names:
        assert f"Usage: voxjax {name} [OPTIONS] " in voxjax(name, "--help").out.replace("\n", " ")
