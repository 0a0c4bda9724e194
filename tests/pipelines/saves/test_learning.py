"""Undefined blocks are learnt from the stored light."""

import io
import itertools
import json
import shutil

import numpy as np
import pytest
from nbtlib import Byte, String

import voxjax as vx
from tests.builders import minecraft, saves
from tests.reference.saves import (
    files_in,
    level_of,
    minecraft_blobs,
    minecraft_chunks,
    sections_of,
)

pytestmark = pytest.mark.filterwarnings("ignore::pipelines.UnknownBlocksWarning")

MODDED = "minecraft-more/1.18.2-modded"


def rewrite(folder, out, change):
    chunks = {}
    for place, tags in minecraft_chunks(folder).items():
        change(place, tags)
        tags.write(buffer := io.BytesIO())
        chunks[place] = buffer.getvalue()
    saves.write_regions(minecraft, out / "region", chunks)
    return out


def strip_light(tags):
    level_of(tags)["isLightOn"] = Byte(0)
    for section in sections_of(tags).values():
        section.pop("SkyLight", None)
        section.pop("BlockLight", None)


def as_a_mods(_, tags):
    for section in sections_of(tags).values():
        for entry in section.get("block_states", {}).get("palette", ()):
            if not entry["Name"].endswith((":air", ":stone")):
                entry["Name"] = String(entry["Name"].replace("minecraft:", "mod:"))


def light_of(path, box):
    light = vx.World.open(path).stored.light(*box)
    return np.stack([light & 15, light >> 12])


@pytest.fixture(scope="module")
def disguised(minecraft_world, tmp_path_factory):
    """A lit world whose blocks then took a mod's names. One chunk lost its light after that."""
    folder = tmp_path_factory.mktemp("disguised")
    vx.relight_world(minecraft_world, folder / "lit")

    def change(place, tags):
        as_a_mods(place, tags)
        if place == (1, -2):
            strip_light(tags)

    return rewrite(folder / "lit" / "region", folder / "mod", change), folder / "lit"


def test_known_blocks_in_disguise(disguised):
    rows = vx.learn_blocks(disguised[0])["blocks"]
    found = {
        state.partition("[")[0]: (row["opacity"], row["light"][0]) for state, row in rows.items()
    }
    assert found == {
        "mod:glass": ("Transparent", 0),
        "mod:magma_block": ("Solid", 3),
        "mod:oak_leaves": ("Semitransparent", 0),
        "mod:oak_slab": ("Transparent", 0),
        "mod:sea_lantern": ("Solid", 15),
        "mod:torch": ("Transparent", 14),
        "mod:water": ("Semitransparent", 0),
    }


def test_a_dark_chunk_gets_the_light_of_a_mods_lamps(disguised, out):
    report, chunk = vx.relight_world(disguised[0], out), ((16, 0, -32), (32, 48, -16))
    assert report.learnt["mod:torch"]["light"] == [14, 14, 14]
    np.testing.assert_array_equal(light_of(out, chunk), light_of(disguised[1], chunk))


def test_allow_unknown_learns_nothing(disguised, out):
    with pytest.warns(vx.UnknownBlocksWarning, match="mod:torch"):
        report = vx.relight_world(disguised[0], out, allow_unknown=True)
    assert not (report.learnt or report.guesses or report.kept)
    assert not light_of(out, ((-16, 0, -16), (16, 32, 16)))[0].any()


def test_a_resumed_job_keeps_what_it_learnt(disguised, tmp_path, monkeypatch):
    def interrupt(done, total):
        calls.append(done)
        if calls.count(2) == 2:  # the first was while it learnt
            raise KeyboardInterrupt

    world = shutil.copytree(disguised[0], tmp_path / "world")
    calls, whole = [], vx.relight_world(world, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        vx.relight_world(world, in_place=True, progress=interrupt)
    monkeypatch.setattr("pipelines.saves.relight.learn", None)
    resumed = vx.relight_world(world, in_place=True)
    assert resumed.resumed == 2 and resumed.learnt == whole.learnt
    assert files_in(world / "region") == files_in(tmp_path / "whole" / "region")


def test_the_modded_sample_keeps_the_games_light(data, out):
    report, bounds = vx.relight_world(data / MODDED, out), vx.World.open(data / MODDED).bounds
    assert report.lit and report.learnt["tconstruct:earth_slime_crystal_block"]["light"] == [3] * 3
    np.testing.assert_array_equal(light_of(out, bounds), light_of(data / MODDED, bounds))


def test_the_modded_samples_table(voxjax, data):
    assert voxjax("relight", data / MODDED, "--check", "--json").json["counts"]["differing"] > 60
    done = voxjax("learn", data / MODDED, "--out", "table.json", "--json").json
    assert done["learnt"] and done["guesses"]["create:crimsite"] == ["opacity"], "it is buried"
    checked = voxjax("relight", data / MODDED, "--check", "--blocks", "table.json", "--json")
    assert checked.json["counts"]["differing"] == 0 and "no definition" not in checked.err


@pytest.mark.parametrize(
    "is_stripped", [lambda x, z: x >= -124, lambda x, z: (x + z) % 2], ids=["east", "chequered"]
)
def test_no_lit_chunk_of_a_half_stripped_world_gets_darker(data, tmp_path, out, is_stripped):
    def change(place, tags):
        if is_stripped(*place):
            strip_light(tags)

    world = rewrite(data / MODDED / "region", tmp_path / "half", change)
    report, bounds = vx.relight_world(world, out), vx.World.open(world).bounds
    before, after = light_of(world, bounds), light_of(out, bounds)
    assert np.all(after >= before) and report.guessed
    assert not vx.check_world(out).never_lit


def test_a_guess_is_left_for_the_game_to_finish(tmp_path, out):
    places = list(itertools.product(range(5), range(3)))
    states = {at: "mod:ore" if at == (0, 1) else "stone" for at in places}
    chunks = {
        at: minecraft.chunk(*at, [minecraft.section(0, states[at])], lit=False) for at in places
    }
    minecraft.write_region(tmp_path / "region", chunks)
    report = vx.relight_world(tmp_path / "region", out)
    assert report.guesses["mod:ore"]["guessed"] == ["opacity", "light"] and report.guessed == 6
    trusted = {at for at, tags in minecraft_chunks(out).items() if level_of(tags)["isLightOn"]}
    assert trusted == {(2, 1), (3, 1)} and minecraft_blobs(out).keys() == chunks.keys()


@pytest.mark.parametrize(("name", "settled"), [("mannco", 25), ("forgotten-temple", 100)])
def test_what_hytales_light_settles_is_what_its_assets_say(data, name, settled):
    world = data / "hytale" / "regions" / name
    rows, truth = vx.learn_blocks(world), json.loads((world / "light-table.json").read_text())
    for key, default in (("opacity", "Solid"), ("light", [0, 0, 0])):
        sure = {n: row[key] for n, row in rows["blocks"].items() if key not in row["guessed"]}
        known = sure.keys() & truth["blocks"].keys()
        assert len(known) >= settled
        assert {n: sure[n] for n in known} == {
            n: truth["blocks"][n].get(key, default) for n in known
        }


def test_a_table_is_not_replaced_by_what_it_leaves_undefined(voxjax, meadow, tmp_path):
    (tmp_path / "mine.json").write_text('{"blocks": {}}')
    done = voxjax("learn", meadow, "--blocks", "mine.json", "--out", "mine.json")
    assert done.status == 2 and (tmp_path / "mine.json").read_text() == '{"blocks": {}}'


def test_a_relight_of_hytale_needs_definitions(hytale_world, out):
    with pytest.raises(ValueError, match=r"region\.bin: no definition for .*allow-unknown"):
        vx.relight_world(hytale_world, out)
    assert not out.exists()
