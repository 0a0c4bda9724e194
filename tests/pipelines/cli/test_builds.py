"""The commands on each kind of build: a row of a lamp, a gap and a stone."""

import csv
import json
from pathlib import Path

import pytest

from pipelines import World, relight_world
from tests.builders import prefabs, schematics, vox
from tests.builders.prefabs import entry

ROW = [[["glowstone"]], [["air"]], [["stone"]]]
ENTRIES = [entry((0, 0, 0), "Lamp"), entry((2, 0, 0), "Rock")]
TABLE = {"blocks": {"Lamp": {"opacity": "Transparent", "light": [15, 15, 15]}, "Rock": {}}}
BUILDS = {
    "vox": vox.file(vox.model([[[1]], [[0]], [[2]]]), vox.material(1, _type="_emit")),
    "schem": schematics.file(schematics.sponge(ROW)),
    "litematic": schematics.file(schematics.litematic(schematics.region(ROW))),
    "prefab.json": prefabs.json_file(ENTRIES),
    "lpf": prefabs.lpf(ENTRIES),
}


@pytest.mark.parametrize(
    ("suffix", "kind", "lamp", "stone"),
    [
        ("vox", "vox", "lamp_1", "colour_2"),
        ("schem", "schem", "glowstone", "stone"),
        ("litematic", "litematic", "glowstone", "stone"),
        ("prefab.json", "prefab", "Lamp", "Rock"),
        ("lpf", "prefab", "Lamp", "Rock"),
    ],
)
def test_the_commands_take_a_build(voxjax, suffix, kind, lamp, stone):
    build = f"row.{suffix}", "--blocks", "table.json"
    Path(build[0]).write_bytes(BUILDS[suffix])
    Path("table.json").write_text(json.dumps(TABLE))

    info = voxjax("info", *build, "--json").json
    assert (info["format"], info["bounds"]) == (kind, [[0, 0, 0], [3, 1, 1]])
    assert (info["blocks"], info["unknown_blocks"]) == ({lamp: 1, stone: 1}, {})

    Path("rays.csv").write_text("ox,oy,oz,dx,dy,dz\n1.25,0.5,0.5,1,0,0\n1.25,0.5,0.5,-1,0,0\n")
    assert voxjax("raycast", *build, "rays.csv", "--out", "hits.csv").status == 0
    hits = csv.DictReader(Path("hits.csv").read_text().splitlines())
    assert [(hit["name"], hit["distance"]) for hit in hits] == [(stone, "0.75"), (lamp, "0.25")]

    refusal = voxjax("relight", *build, "--in-place")
    assert refusal.status == 2 and "holds no light; --out" in refusal.err
    assert voxjax("convert", *build, "--out", "store").status == 0
    assert voxjax("info", "store", "--json").json["stored_light_sections"] == {"never_lit": 1}
    assert voxjax("lighting", "info", *build, "--json").json["queue_size"] == 1
    assert voxjax("relight", *build, "--out", "lit").status == 0
    assert not list(Path().glob(".*"))
    again = voxjax("relight", *build, "--out", "store")
    assert again.status == 2 and "holds files already" in again.err
    assert voxjax("render", *build, "--out", "row.jpg", "--width", 8, "--turn", 90).status == 0
    stored = World.open("lit")
    names = [stored.blocks[each].name for each in stored.block_ids(*stored.bounds).ravel()]
    assert names[::2] == [lamp, stone]
    assert stored.light_at((1, 0, 0)) & 0xFFF == 0xEEE  # one step from a white lamp


def test_relighting_a_build_discards_an_unfinished_job_only_if_asked(voxjax):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    Path("row.vox").write_bytes(BUILDS["vox"])
    with pytest.raises(KeyboardInterrupt):
        relight_world("row.vox", "lit", progress=interrupt)
    refusal = voxjax("relight", "row.vox", "--out", "lit")
    assert refusal.status == 2 and "--restart" in refusal.err
    assert voxjax("relight", "row.vox", "--out", "lit", "--restart").status == 0
    assert World.open("lit").light_at((1, 0, 0)) & 0xFFF == 0xEEE
