"""A misspelt key or column is read, or refused with the right name. It is never ignored."""

import csv
import json
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from pipelines import AssetWarning, Block, FormatError, InteractionAssets, Volume, World
from pipelines.formats.rays.opening import open_rays
from tests.builders import packs
from tests.builders.contents import one_block

RAY = dict(
    zip(("ox", "oy", "oz", "dx", "dy", "dz"), [[0.5], [5.0], [0.5], [0], [-1], [0]], strict=True)
)


def block_by_table(tmp_path, tree):
    (tmp_path / "table.json").write_text(json.dumps(tree))
    one_block(tmp_path / "a.schem", "stone")
    return World.open(tmp_path / "a.schem", tmp_path / "table.json").blocks[1]


def test_a_tables_keys_are_read_in_any_case_and_either_spelling(tmp_path):
    row = {"Light": [1, 2, 3], "color": [4, 5, 6], "basis": "a note", "comment": "another"}
    block = block_by_table(tmp_path, {"Blocks": {"stone": row}})
    assert (block.light, block.colour) == ((1, 2, 3), (4, 5, 6))


@pytest.mark.parametrize(
    ("tree", "meant"),
    [
        ({"blocks": {"stone": {"ligth": [1, 2, 3]}}}, "light"),
        ({"blocks": {"stone": {"opacty": "Solid"}}}, "opacity"),
        ({"blocks": {"stone": {"lke": "glass"}}}, "like"),
        ({"blocks": {}, "fluid": {}}, "fluids"),
    ],
)
def test_a_tables_misspelt_key_is_refused(tmp_path, tree, meant):
    with pytest.raises(FormatError, match=rf"table\.json.*did you mean {meant}\?"):
        block_by_table(tmp_path, tree)


def write_rays(path, columns):
    if path.suffix == ".csv":
        path.write_text(f"{','.join(columns)}\n{','.join(str(v) for (v,) in columns.values())}\n")
    elif path.suffix == ".parquet":
        pa.parquet.write_table(pa.table(columns), path)
    elif path.suffix == ".npz":
        np.savez(path, **columns)
    else:
        np.save(path, np.rec.fromarrays(list(columns.values()), names=list(columns)))
    return path


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npz", ".npy"])
def test_a_misspelt_range_is_refused_and_other_columns_are_free(tmp_path, suffix):
    for name in ("max_dist", "max_range", "max_distanse"):
        with pytest.raises(FormatError, match=f"{name} is not known; did you mean max_distance"):
            list(open_rays(write_rays(tmp_path / f"rays{suffix}", RAY | {name: [2.0]})))
    others = {"distance": [2.0], "max_hp": [3.0], "id": [4]}
    (batch,) = open_rays(write_rays(tmp_path / f"rays{suffix}", RAY | others))
    assert np.isinf(batch.ranges).all()


POINT = {"X": 1, "Y": 2, "Z": 3}


@pytest.mark.parametrize(
    ("tree", "words"),
    [
        ({"Shape": {"Type": "Box", "min": {}, "max": POINT}}, "did you mean M"),
        ({"Shape": {"Type": "Box", "Mni": {}, "Max": POINT}}, "did you mean Min"),
        ({"Shape": {"Type": "Box", "From": {}, "To": POINT}}, "corners Min and Max, and no From"),
        ({"Shape": {"Type": "Box", "Min": {}, "Max": {"x": 1}}}, "did you mean X"),
        ({"Shape": {"Type": "Sphere", "Radius": 1, "Centre": POINT}}, "did you mean Center"),
        ({"Shape": {"Type": "Sphere", "Radius": 1}, "Postion": POINT}, "did you mean Position"),
    ],
)
def test_a_volumes_misspelt_key_is_refused(tree, words):
    with pytest.raises(FormatError, match=f"volume gate: .*{words}"):
        Volume.from_json("gate", tree)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (
            {"DamageCalculator": {"BaseDamge": {"Physical": 5}}},
            r"DamageCalculator\.BaseDamge \(did you mean BaseDamage",
        ),
        ({"runTime": 1}, r"runTime \(did you mean RunTime"),
        ({"Netx": "Hit"}, r"Netx \(did you mean Next"),
    ],
)
def test_a_weapons_misspelt_key_is_named_with_its_file(tmp_path, keys, words):
    pack = packs.write_pack(tmp_path, steps={"Hit": packs.step("DamageEntity", **keys)})
    with pytest.warns(AssetWarning, match=rf"Hit\.json: {words}"):
        InteractionAssets(pack)


def test_the_games_own_weapons_have_no_such_key(data):
    with warnings.catch_warnings(record=True, action="always") as caught:
        assets = InteractionAssets(data / "hytale-interactions" / "armoury")
    assert assets.weapons() and not [each for each in caught if "did you mean" in str(each.message)]


@pytest.mark.parametrize("name", ["a;=1+1", 'a;"=1', "a; @b", "=1;+2", "a|-1"])
def test_no_spreadsheet_finds_a_formula_in_the_hits(voxjax, tmp_path, name):
    World.from_array([[[1]]], ["air", Block(name)]).save(tmp_path / "store")
    assert (
        voxjax(
            "raycast", "store", write_rays(tmp_path / "rays.csv", RAY), "--out", "hits.csv"
        ).status
        == 0
    )
    lines = (tmp_path / "hits.csv").read_text().splitlines()
    assert lines[1].endswith('"') and next(csv.reader(lines[1:]))[-1].replace("'", "") == name
    for delimiter in ";|":
        cells = lines[1].split(delimiter)[1:]
        assert not any(cell.lstrip(' "').startswith(tuple("=+-@")) for cell in cells)


@pytest.mark.memory
@pytest.mark.parametrize("rows_in_a_group", [1 << 18, 1 << 22])
def test_a_parquet_file_is_not_held_whole(tmp_path, rows_in_a_group):
    column = np.random.default_rng(0).random(1 << 22)
    table = pa.table(dict.fromkeys(RAY, column))
    pa.parquet.write_table(table, tmp_path / "a.parquet", rows_in_a_group, use_dictionary=False)
    before = pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() - before for _ in open_rays(tmp_path / "a.parquet")]
    assert (tmp_path / "a.parquet").stat().st_size > 190e6 and max(held) < 60e6
