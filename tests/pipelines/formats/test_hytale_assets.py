import json
import shutil

import pytest

from pipelines import FormatError, Opacity, World
from pipelines.formats.hytale.definitions import Definitions
from tests.builders.hytale import chunk, section, write_pack, write_region

LANTERN = {
    "Opacity": "Transparent",
    "Light": {"Color": "#e90", "Radius": 3},
    "ParticleColor": "#102030",
    "State": {
        "Definitions": {
            "On": {},
            "Off": {"Light": None, "State": {"Definitions": {"Shut": {"Opacity": "Cutout"}}}},
            "Broken": "Rubble",
        }
    },
}
ASSETS = {
    "Items/Deco/Lantern": {"BlockType": LANTERN},
    "Items/Lantern_Blue": {"Parent": "lantern", "BlockType": {"Light": {"Color": "#0010ff"}}},
    "Items/Lantern_Wide": {
        "Parent": "Rubble",
        "BlockType": {"Parent": "Lantern", "Light": {"Radius": 9}},
    },
    "Items/Lantern_Kit": {"Parent": "Lantern"},
    "Items/Lantern_Built": {"Parent": "Lantern_Kit", "BlockType": {}},
    "Items/Orphan": {"Parent": "Absent", "BlockType": {}},
    "Block/Blocks/Rubble": {"Opacity": "Semitransparent"},
    "Block/Fluids/Lava_Source": {"Light": {"Color": "#b42"}},
    "Block/Fluids/Lava": {"Parent": "Lava_Source"},
    "Block/Migrations/9": {"NameMigrations": {"Candle": "Torch"}},
    "Block/Migrations/10": {
        "DirectMigrations": {"Torch": "Lantern"},
        "NameMigrations": {"Torch": "Rubble"},
    },
}


@pytest.fixture
def definitions_in():
    return lambda *sources: Definitions(sources)


@pytest.fixture(params=["folder", "zip"])
def pack(request, tmp_path):
    folder = write_pack(tmp_path / "pack", ASSETS)
    if request.param == "zip":
        shutil.make_archive(tmp_path / "Assets", "zip", folder)
        return tmp_path / "Assets.zip"
    return folder


def test_inheritance_and_states(pack, definitions_in):
    definitions = definitions_in(pack)
    expected = {
        "LANTERN": (Opacity.TRANSPARENT, (14, 9, 0)),
        "Lantern_Blue": (Opacity.TRANSPARENT, (0, 0, 15)),
        "Lantern_Wide": (Opacity.TRANSPARENT, (14, 9, 0)),
        "Lantern_Built": (Opacity.TRANSPARENT, (14, 9, 0)),
        "Orphan": (Opacity.SOLID, (0, 0, 0)),
        "*Lantern_Blue_State_Definitions_On": (Opacity.TRANSPARENT, (0, 0, 15)),
        "*Lantern_State_Definitions_Off": (Opacity.TRANSPARENT, (0, 0, 0)),
        "**Lantern_State_Definitions_Off_State_Definitions_Shut": (Opacity.CUTOUT, (0, 0, 0)),
        "*Lantern_State_Definitions_Broken": (Opacity.SEMITRANSPARENT, (0, 0, 0)),
    }
    blocks = {name: definitions.block(name) for name in expected}
    assert {name: (block.opacity, block.light) for name, block in blocks.items()} == expected
    assert definitions.block("Lantern").colour == (16, 32, 48)
    assert definitions.fluid("Lava").light == (11, 4, 2)
    for undefined in ("Lantern_Kit", "Absent", "*Lantern_State_Definitions_Lost"):
        assert definitions.block(undefined) is None


def test_a_world_opens_with_a_pack_and_old_names_are_migrated(pack, tmp_path):
    region = write_region(tmp_path, {(0, 0): chunk({0: section("Candle", migration=9)})})
    lantern = World.open(region, pack).blocks[1]
    assert (lantern.name, lantern.light) == ("Lantern", (14, 9, 0))


def test_later_sources_override_and_inherit_from_earlier_ones(pack, tmp_path, definitions_in):
    (tmp_path / "table.json").write_text(
        '{"blocks": {"Absent": {"light": [1, 2, 3]}, "Rubble": {}}}'
    )
    definitions = definitions_in(pack, tmp_path / "table.json")
    assert definitions.block("Orphan").light == (1, 2, 3)
    assert definitions.block("Rubble").opacity == Opacity.SOLID


def test_assets_as_modders_write_them(tmp_path, definitions_in):
    text = '\ufeff{\r\n// dim\r\n"Wiki": "a//b,]", "BlockType": {"Opacity": "cutout", }, }'
    assert (
        definitions_in(write_pack(tmp_path, {"Items/A": text})).block("A").opacity == Opacity.CUTOUT
    )


@pytest.mark.parametrize(
    ("asset", "message"),
    [
        ({"Parent": "a", "BlockType": {}}, "its parents never end: A -> a"),
        ({"BlockType": {"Opacity": "Misty"}}, "the opacity 'Misty' is not one of"),
        ({"BlockType": {"Light": {"Color": "red"}}}, "neither #rgb nor #rrggbb"),
        ({"BlockType": []}, "BlockType must be of type dict"),
        ('{"BlockType": ', "not valid JSON"),
    ],
)
def test_bad_assets_are_named(tmp_path, definitions_in, asset, message):
    with pytest.raises(FormatError, match=rf"A\.json: .*{message}"):
        definitions_in(write_pack(tmp_path, {"Items/A": asset})).block("A")


def test_bad_sources_are_named(tmp_path, definitions_in):
    with pytest.raises(FormatError, match="no block assets"):
        definitions_in(tmp_path)
    (tmp_path / "Assets.zip").write_text("no zip")
    with pytest.raises(FormatError, match=r"Assets\.zip: not an asset folder"):
        definitions_in(tmp_path / "Assets.zip")
    (tmp_path / "table.json").write_text('{"blocks": {"Sun": {"light": [255, 0, 0]}}}')
    with pytest.raises(FormatError, match=r"table\.json: block Sun: light needs 3 whole numbers"):
        definitions_in(tmp_path / "table.json")


def test_real_packs_agree_with_the_light_that_the_server_stored(data, definitions_in):
    packs = data / "hytale" / "blocks"
    definitions = definitions_in(packs / "vanilla-excerpts", packs / "orbis-galactic")
    compared = 0
    for table in (data / "hytale" / "regions").glob("*/light-table.json"):
        for name, row in json.loads(table.read_bytes())["blocks"].items():
            if row["basis"] == "light" and (block := definitions.block(name)):
                assert (block.opacity.name.title(), list(block.light)) == (
                    row["opacity"],
                    row["light"],
                )
                compared += 1
    assert compared >= 8
    modded = [path.stem for path in (packs / "orbis-galactic/Server/Item/Items").rglob("*.json")]
    assert sum(definitions.block(name) is not None for name in modded) == 140
