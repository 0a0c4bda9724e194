import io
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipelines.formats.rays import arrays, parquet, tables

RAYS = np.array(
    [
        [2.5, 10, 2.5, 0, -2, 0, math.inf],
        [0.5, 4.5, 8.25, 1, 0, 0, 20],
        [1.5, 9, 1.5, 0, -1, 0, 2.5],
    ]
)
CLEAN = """\
ox,oy,oz,dx,dy,dz,max_distance
2.5,10,2.5,0,-2,0,
0.5,4.5,8.25,1,0,0,20
1.5,9,1.5,0,-1,0,2.5
"""
HITS = """\
hit,status,distance,px,py,pz,cx,cy,cz,nx,ny,nz,block,name
1,hit,7.0,2.5,3.0,2.5,2,2,2,0,1,0,2,grass_block
1,hit,7.5,8.0,4.5,8.25,8,4,8,-1,0,0,1,glowstone
0,out_of_range,inf,1.5,9.0,1.5,0,0,0,0,0,0,0,
"""


@pytest.fixture(autouse=True, params=[2, 1 << 20])
def batches_of_any_size(monkeypatch, request):
    monkeypatch.setattr(tables, "_BATCH", request.param)
    monkeypatch.setattr(parquet, "_BATCH", request.param)
    monkeypatch.setattr(arrays, "_BATCH", 2)


@pytest.fixture
def cast(voxjax, meadow):
    return lambda rays, *options, out="hits.csv": voxjax(
        "raycast", meadow, rays, "--out", out, *options
    )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").upper().replace("_", " "),
        "Rays, as of Monday\n,,,,,,\n" + CLEAN.replace("\n", "\n\n,,,,,,\n"),
        "# " + CLEAN.replace(",\n", "\n").replace("2.5", '"2.5"').rstrip(),
        "".join(f"{','.join(line.split(',')[::-1])},é\n" for line in CLEAN.splitlines()),
        CLEAN.replace("\n", ",,\n")
        .replace("distance,,", "distance")
        .replace("-", "\N{MINUS SIGN}"),
        "".join(f'{line}, "a, b","two\nlines"\n' for line in CLEAN.splitlines()[1:]).join(
            [CLEAN.split()[0] + ",note,more\n", ""]
        ),
        CLEAN.replace(",10,", ",+1E1,").replace("0,\n", "0,Infinity\n"),
    ],
    ids=range(13),
)
def test_tables_as_people_save_them(cast, text):
    Path("rays.csv").write_text(text, encoding="utf-8", newline="")
    result = cast("rays.csv", "--json").json
    assert Path("hits.csv").read_text() == HITS
    assert (result["rays"], result["hit"], result["out_of_range"]) == (3, 2, 1)


NAMES = CLEAN.split()[0].split(",")


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("rays.npy", RAYS),
        ("rays.npy", np.asfortranarray(RAYS, ">f4")),
        ("rays.npy", np.rec.fromarrays(RAYS.T, names=NAMES)),
        ("rays.npz", {"anything": RAYS}),
        (
            "rays.npz",
            {"origins": RAYS[:, :3], "directions": RAYS[:, 3:6], "max_distance": RAYS[:, 6]},
        ),
        ("rays.npz", dict(zip(NAMES, RAYS.T, strict=True))),
    ],
)
def test_array_files(cast, name, contents):
    np.savez(name, **contents) if name.endswith("z") else np.save(name, contents)
    cast(name)
    assert Path("hits.csv").read_text() == HITS


@pytest.mark.parametrize("out", ["hits.npy", "hits.npz"])
@pytest.mark.parametrize("count", [0, 3])
def test_hits_as_arrays_and_the_options(cast, out, count):
    np.save("rays.npy", RAYS[:count, :6])
    cast("rays.npy", "--stops", "both", "--max-distance", 7, out=out)
    with Path(out).open("rb") as file:
        hits = np.load(file)
        assert hits["distance"].tolist() == [6, math.inf, 5][:count]
        assert hits["cell"].tolist() == [[2, 3, 2], [0, 0, 0], [1, 3, 1]][:count]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "\n1,1,1,0,0,0\n", "row 6: the ray has a zero direction"),
        (CLEAN + "nan,1,1,0,1,0\n", "row 5: the ray has an origin that is not finite"),
        (CLEAN + "1,1,1,0,up,0\n", "row 5: dy is 'up', which is not a number"),
        (CLEAN + "1,1,1,0\n", "row 5: dy is empty"),
        (CLEAN + "1,5,1,5,1,5,0,1,0\n", "row 5: it has 9 cells under 7 columns"),
        (
            CLEAN + '"1,234",1,1,0,1,0\n',
            "row 5: ox is '1,234', but this file's decimal mark is '.'",
        ),
        (CLEAN.replace(",", ";") + "1,234;1;1;0;1;0\n", "row 5: ox is '1,234'"),
        (CLEAN.replace("dz", "dw"), "the header lacks dz"),
        (CLEAN.replace("max_distance", "OX"), "row 1: the column ox is there twice"),
        ("", "found no header"),
        (CLEAN.replace(",20", ',"20'), "row 3: its quotes do not pair up"),
        (CLEAN.replace(",20", ',"20\n\n"') + "1,1,1,0,0,0\n", "row 5: the ray has a zero"),
    ],
    ids=range(12),
)
def test_a_bad_row_is_named_and_old_hits_are_kept(cast, tmp_path, text, message):
    Path("rays.csv").write_text(text)
    Path("hits.csv").write_text("earlier")
    outcome = cast("rays.csv")
    assert outcome.status == 2
    assert outcome.err.startswith(f"voxjax: error: rays.csv: {message}")
    assert Path("hits.csv").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_bad_array_files(cast):
    np.save("wide.npy", np.ones((3, 5)))
    np.save("zero.npy", np.r_[RAYS, np.zeros((1, 7))])
    np.savez("uneven.npz", origins=np.ones((3, 3)), directions=np.ones((2, 3)))
    Path("cut.npy").write_bytes(Path("zero.npy").read_bytes()[:-8])
    Path("text.npz").write_text("ox,oy")
    expected = {
        "wide.npy": "must have the shape",
        "zero.npy": "row 3: the ray has a zero direction",
        "uneven.npz": "different numbers of rays",
        "cut.npy": "not a sound .npy file",
        "text.npz": "not a sound .npz file",
    }
    for name, message in expected.items():
        error = cast(name).err
        assert error.startswith(f"voxjax: error: {name}: ")
        assert message in error


def test_the_rays_are_never_overwritten(cast):
    Path("rays.csv").write_text(CLEAN)
    assert "would overwrite the rays" in cast("rays.csv", out="./rays.csv").err
    assert Path("rays.csv").read_text() == CLEAN


def test_parquet_in_and_out(cast):
    rays = pd.read_csv(io.StringIO(CLEAN)).astype({"max_distance": "Float64", "ox": "float32"})
    rays.rename(columns={"max_distance": "Max Distance"}).assign(note="x").to_parquet(
        "rays.parquet"
    )
    cast("rays.parquet")
    assert Path("hits.csv").read_text() == HITS
    cast("rays.parquet", out="hits.parquet")
    expected = pd.read_csv(io.StringIO(HITS), keep_default_na=False).astype(
        {"hit": bool, "distance": float}
    )
    pd.testing.assert_frame_equal(pd.read_parquet("hits.parquet"), expected, check_dtype=False)


def test_bad_parquet_files(cast):
    rays = pd.read_csv(io.StringIO(CLEAN))
    for message, frame in {
        "its columns lack dz": rays.drop(columns="dz"),
        "the column oy must hold numbers, not": rays.astype({"oy": str}),
        "row 1: dx is empty": rays.assign(dx=pd.array([0, None, 0], "Int64")),
        "row 0: the ray has a zero direction": rays.assign(dy=0),
    }.items():
        frame.to_parquet("rays.parquet")
        assert cast("rays.parquet").err.startswith(f"voxjax: error: rays.parquet: {message}")
    Path("rays.parquet").write_text(CLEAN)
    assert "not a sound Parquet file" in cast("rays.parquet").err
