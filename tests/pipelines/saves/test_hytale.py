"""Relit Hytale worlds, read back plainly."""

import itertools
import shutil
import struct

import bson.raw_bson
import numpy as np
import pytest

from pipelines import DamageWarning, FormatError, World, relight_world
from tests.builders import hytale
from tests.builders.saves import HYTALE_LOW, hytale_cells
from tests.builders.worlds import BLOCKS
from tests.reference import light as reference
from tests.reference import saves
from tests.reference.saves import expand_tree, files_in, split_hytale_chunk


def chunks_in(world):
    return {at: split_hytale_chunk(d) for at, d in saves.hytale_bytes(world / "chunks").items()}


def around(place):
    x, z = place
    return list(itertools.product((x - 1, x, x + 1), (z - 1, z, z + 1)))


def relight(world, out, **options):
    return relight_world(world, out, blocks=world / "table.json", **options)


@pytest.fixture(scope="module")
def expected():
    """The reference's local and global light and heights, for the lowest three sections."""
    cells = hytale_cells()[:, :96]
    opacity = np.array([block.opacity for block in BLOCKS])[cells]
    emission = np.array([block.light for block in BLOCKS])[cells]
    fields = reference.two_phase(opacity, emission, cells >= 0, cells == 0, HYTALE_LOW)
    return fields, ((opacity != 3) * np.arange(96)[None, :, None]).max(axis=1)


def test_both_fields_their_ids_and_the_heights(hytale_world, out, expected, codecs):
    report = relight(hytale_world, out)
    before, after = chunks_in(hytale_world), chunks_in(out)
    assert (report.lit, report.rim, set(after)) == (15, 12, set(before))
    for (x, z), (heights, fields, rest) in after.items():
        columns = slice(32 * x + 64, 32 * x + 96), slice(32 * z + 64, 32 * z + 96)
        np.testing.assert_array_equal(heights, expected[1][columns])
        assert rest == before[x, z][2]
        for y, kind in itertools.product(range(3), range(2)):
            light = expected[0][kind][columns[0], 32 * y : 32 * y + 32, columns[1]]
            np.testing.assert_array_equal(expand_tree(fields[y][kind][2]), light)
        is_final = set(around((x, z))) <= set(after)
        for y, ((local_id, local_counter, _), (global_id, counter, _)) in enumerate(fields):
            assert local_id == local_counter == counter == max(y - 2, 1)
            assert (global_id == counter, global_id == 0) == (is_final, False)


@pytest.mark.parametrize("calculation", ["flood", "seamless", "fullbright"])
def test_tiles_give_one_whole_relight_and_again_changes_nothing(
    hytale_world, out, tmp_path, calculation
):
    relight(hytale_world, out, calculation=calculation, tile_size=32)
    whole = World.open(hytale_world, hytale_world / "table.json")
    whole.relight(calculation)
    written = World.open(out, out / "table.json")
    np.testing.assert_array_equal(written.light(*whole.bounds), whole.light(*whole.bounds))
    assert relight(out, tmp_path / "again", calculation=calculation).changed == 0
    assert files_in(tmp_path / "again") == files_in(out)


@pytest.mark.parametrize("name", ["mannco", "forgotten-temple", "survival", "into-the-heart"])
def test_real_worlds_hold_the_servers_own_bytes_of_light(data, out, tmp_path, name):
    """The server lit with its stored heights and neighbours, so only those that are fresh count."""
    source = data / "hytale" / "regions" / name
    relight_world(source, out, blocks=source / "light-table.json")
    before, after = chunks_in(source), chunks_in(out)
    assert {at: chunk[2] for at, chunk in after.items()} == {
        at: chunk[2] for at, chunk in before.items()
    }

    def same_local_light(x, y, z):
        return (x, z) in before and before[x, z][1][y][0][2] == after[x, z][1][y][0][2]

    counts = {"local": [0, 0], "global": [0, 0]}  # compared, and differing
    for ((x, z), (heights, fields, _)), y in itertools.product(before.items(), range(10)):
        (local_id, local_counter, local), (global_id, counter, whole) = fields[y]
        if local and local_id == local_counter and np.array_equal(heights, after[x, z][0]):
            counts["local"][0] += 1
            counts["local"][1] += not same_local_light(x, y, z)
        levels = range(max(y - 1, 0), min(y + 2, 10))
        if (
            whole
            and global_id == counter
            and all(same_local_light(i, j, k) for i, k in around((x, z)) for j in levels)
        ):
            counts["global"][0] += 1
            counts["global"][1] += whole != after[x, z][1][y][1][2]
    print(counts)
    assert counts["local"][0] > 10
    assert counts["local"][1] + counts["global"][1] <= 2 * (name == "into-the-heart")

    assert relight_world(out, tmp_path / "again", blocks=source / "light-table.json").changed == 0
    assert files_in(tmp_path / "again") == files_in(out)


def test_other_components_keep_their_bytes_and_an_absent_block_is_added(tmp_path, out, codecs):
    entity = (
        b"\x0es\0\2\0\0\0a\0" + b"\x06u\0" + b"\x12n\0" + bytes(8) + b"\x0au\0"
    )  # no library keeps these
    raw = bson.raw_bson.RawBSONDocument(struct.pack("<i", len(entity) + 5) + entity + b"\0")
    document = bson.decode(hytale.chunk())
    document["Components"]["EntityChunk"] = {"Entities": [raw]}
    hytale.write_region(tmp_path / "w", {(0, 0): bson.encode(document)})
    relight_world(tmp_path / "w", out)
    assert raw.raw in saves.hytale_bytes(out)[0, 0]
    assert World.open(out).light_at([(0, 31, 0), (0, 32, 0)]).tolist() == [0xE000, 0xF000]


def test_every_world_of_a_universe_is_lit(hytale_world, tmp_path, out):
    for name in ("default", "dungeon"):
        shutil.copytree(hytale_world, tmp_path / "universe" / "worlds" / name)
    assert relight_world(tmp_path / "universe", out, blocks=hytale_world / "table.json").lit == 30
    assert files_in(out / "worlds" / "default") == files_in(out / "worlds" / "dungeon")


def test_a_damaged_chunk_is_carried_over(tmp_path, out):
    chunks = {(x, 0): hytale.chunk({0: hytale.section(version=6 - x % 2)}) for x in range(3)}
    hytale.write_region(tmp_path / "w", chunks)
    with pytest.warns(DamageWarning, match=r"chunk \(1, 0\): section 0: Block version 5"):
        assert relight_world(tmp_path / "w", out).changed == 2
    assert saves.hytale_blobs(out)[1, 0] == saves.hytale_blobs(tmp_path / "w")[1, 0]


def test_a_broken_asset_is_an_error_and_not_damage(hytale_world, tmp_path, out):
    asset = tmp_path / "mod" / "Server" / "Item" / "Items" / "Stone.json"
    asset.parent.mkdir(parents=True)
    asset.write_text("{")
    with pytest.raises(FormatError, match=r"Stone\.json: not valid JSON"):
        relight_world(hytale_world, out, blocks=[hytale_world / "table.json", tmp_path / "mod"])
    assert not out.exists()
