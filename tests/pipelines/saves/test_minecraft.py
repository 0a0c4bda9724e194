"""Relit Minecraft worlds, read back with nbtlib."""

import io
import itertools
import json
import shutil
import struct
import time
from pathlib import Path

import nbtlib
import numpy as np
import pytest

from jaxcore import available_backends
from pipelines import DamageWarning, LossWarning, UnknownBlocksWarning, World, relight_world
from pipelines.formats.minecraft.compression import compress
from tests.builders.minecraft import (
    chunk,
    numbered_chunk,
    retrogen,
    section,
    write_dat,
    write_region,
)
from tests.builders.saves import UNFINISHED, write_two_dimensions
from tests.reference import saves, servers
from tests.reference.saves import files_in, level_of, minecraft_light, sections_of
from tests.reference.servers import paper_light, vanilla_light

SPAN = range(-4, 20)
LIGHT_TAGS = ("SkyLight", "BlockLight", "starlight.skylight_state", "starlight.blocklight_state")


def as_bytes(tags):
    buffer = io.BytesIO()
    tags.write(buffer)
    return buffer.getvalue()


def without_light(tags):
    """Returns the bytes of all else, which show types and order too. Changes `tags`."""
    level = level_of(tags)
    for name in ("isLightOn", "starlight.light_version"):
        level.pop(name, None)
    name = "sections" if "sections" in level else "Sections"
    for each, tag in itertools.product(level[name], LIGHT_TAGS):
        each.pop(tag, None)
    level[name] = nbtlib.List[nbtlib.Compound]([each for each in level[name] if len(each) > 1])
    return as_bytes(tags)


def is_surrounded(place, known):
    x, z = place
    return set(itertools.product((x - 1, x, x + 1), (z - 1, z, z + 1))) <= set(known)


def relit(path):
    world = World.open(path)
    world.relight()
    return world


def assert_servers_load(chunks, world, heights, has_sky=lambda tags: True):
    """Both servers get the world's light in every final chunk, and relight the rim."""
    finished = [place for place, tags in chunks.items() if servers.is_finished(tags)]
    for x, z in finished:
        tags, is_final = chunks[x, z], is_surrounded((x, z), finished)
        knows_paper = servers.paper_light_version(tags["DataVersion"]) is not None
        light = world.light(
            (16 * x, 16 * heights[0], 16 * z), (16 * x + 16, 16 * heights.stop, 16 * z + 16)
        )
        for load, is_lit in ((vanilla_light, is_final), (paper_light, is_final and knows_paper)):
            loaded = load(chunks, (x, z), heights, has_sky(tags))
            assert (loaded is not None) == is_lit
            assert not is_lit or np.array_equal(loaded, [(light >> 12) * has_sky(tags), light & 15])

        near = servers.near_sections(chunks, (x, z)) & {heights[0] - 1, *heights, heights.stop}
        holders = {
            name: {y for y, s in sections_of(tags).items() if name in s} for name in LIGHT_TAGS
        }
        with_states = near if is_final and knows_paper else set()
        assert holders["SkyLight"] == (near if has_sky(tags) else set())
        assert holders["starlight.blocklight_state"] == with_states
        assert holders["starlight.skylight_state"] == with_states & holders["SkyLight"]
        assert holders["BlockLight"] <= near
        assert all(
            np.asarray(sections_of(tags)[y]["BlockLight"]).any() for y in holders["BlockLight"]
        )
        assert ("starlight.light_version" in level_of(tags)) == (is_final and knows_paper)


def with_lamp(place, name="glowstone"):
    states = np.full((16, 16, 16), "air", "U40")
    states[place] = name
    return states


@pytest.mark.parametrize(
    "name",
    ["1.14.4", "1.16.5-village", "1.17.1-starlight", "1.18-ocean", "1.19.4", "1.20.6", "1.21.1"],
)
def test_real_regions_hold_the_games_light_and_the_same_data(data, out, tmp_path, name):
    source = data / "minecraft" / name
    described = json.loads((data / "minecraft" / "expected.json").read_bytes())
    (expected,) = (row for path, row in described.items() if path.startswith(name + "/"))
    report = relight_world(source, out)
    before, after = saves.minecraft_blobs(source), saves.minecraft_blobs(out)
    lit = {place for place in before if after[place] != before[place]}
    assert (set(after), len(lit), len(before) - len(lit)) == (
        set(before),
        report.lit,
        report.unfinished,
    )

    (x0, x1), (z0, z1), (bottom, top) = (expected[key] for key in ("chunks_x", "chunks_z", "y"))
    heights, sums = range(bottom // 16, top // 16 + 1), np.zeros(2, int)
    chunks = {place: saves.minecraft_tags(after[place]) for place in lit}
    assert_servers_load(chunks, relit(source), heights)
    for x, z in itertools.product(range(x0 + 1, x1), range(z0 + 1, z1)):
        sums += [
            levels.sum(dtype=int) for levels in vanilla_light(chunks, (x, z), heights, has_sky=True)
        ]
    assert sums.tolist() == [expected[channel]["computed_sum"] for channel in ("sky", "block")]
    for place, tags in chunks.items():
        assert without_light(tags) == without_light(saves.minecraft_tags(before[place]))

    assert relight_world(out, tmp_path / "again").changed == 0
    assert files_in(tmp_path / "again") == files_in(out)


def test_a_real_region_without_light_gets_it_and_one_of_1_13_is_left(data, out, tmp_path):
    report = relight_world(data / "minecraft" / "1.21.11-unlit", out)
    check = World.open(out).check_light()
    assert (report.lit, len(check.matching)) == (35, 24 * (report.lit - report.rim))
    assert check.matching

    report = relight_world(data / "minecraft" / "1.13.2", tmp_path / "old")
    assert (report.lit, report.too_old, report.unfinished) == (0, 75, 114)
    assert files_in(tmp_path / "old") == files_in(data / "minecraft" / "1.13.2")


def test_the_copy_is_complete_and_has_the_light_of_one_whole_relight(minecraft_world, out, codecs):
    report = relight_world(minecraft_world, out)
    before, after = files_in(minecraft_world), files_in(out)
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    assert changed == {f"region/r.{x}.{z}.mca" for x in (-1, 0) for z in (-1, 0)}
    assert (out / "datapacks").is_dir()
    blobs = [saves.minecraft_blobs(world / "region") for world in (minecraft_world, out)]
    assert blobs[0][UNFINISHED] == blobs[1].pop(UNFINISHED)

    assert_servers_load(saves.minecraft_chunks(out / "region"), relit(minecraft_world), SPAN)
    assert (report.regions, report.lit, report.rim, report.unfinished) == (5, 34, 22, 1)


@pytest.mark.parametrize(
    "options",
    [{"tile_size": 32}, {"tile_size": 480}, {"backend": available_backends()[:2][-1]}],
    ids=str,
)
def test_the_files_do_not_depend_on_tiles(minecraft_world, relit_files, out, options):
    relight_world(minecraft_world, out, **options)
    assert files_in(out) == relit_files


def test_the_light_of_a_torch_that_was_taken_away_goes(tmp_path, out):
    stale = {(x, z): chunk(x, z, [section(1, "air", block=9)]) for x in (0, 1) for z in (0, 1)}
    relight_world(write_region(tmp_path / "region", stale), out)
    assert [list(sections_of(tags)[1]) for tags in saves.minecraft_chunks(out).values()] == [
        ["Y", "block_states"]
    ] * 4


def test_every_other_tag_and_timestamp_keeps_its_bytes(tmp_path, out, codecs):
    tags = nbtlib.File.parse(io.BytesIO(chunk(0, 0, [section(0, "stone")], version=2586)))
    odd = nbtlib.parse_nbt("{a:1b,b:1s,c:1L,d:1f,e:1d,f:[],g:[I;1],SkyLight:[B;1b],h:[{Y:1b}]}")
    tags["Level"]["mod"] = tags["Level"]["Sections"][0]["mod"] = odd
    tags["Level"]["name"] = nbtlib.String("placeholder")
    java_text = b"\xc0\x80\xed\xa0\xbd\xed\xb8\x80abc"  # a zero and an emoji, as Java spells them
    path = write_region(
        tmp_path / "w", {(0, 0): as_bytes(tags).replace(b"placeholder", java_text)}, 3
    )
    with path.open("r+b") as file:
        file.seek(4096)
        file.write(stamps := np.random.default_rng(0).bytes(4096))
    relight_world(path, out)
    ((_, stored),) = saves.minecraft_blobs(out).values()
    written = saves.minecraft_tags((3, stored.replace(java_text, b"placeholder")))
    assert without_light(written) == without_light(tags)
    assert (out / path.name).read_bytes()[4100:8192] == stamps[4:]


@pytest.mark.parametrize("compression", [1, 2, 3, 4])
@pytest.mark.parametrize("external", [False, True])
def test_each_compression_is_kept(tmp_path, out, compression, external):
    chunks = {(-2, 3): chunk(-2, 3, [section(0, with_lamp((5, 5, 5)))])}
    relight_world(write_region(tmp_path / "w", chunks, compression, external), out)
    blob = saves.minecraft_blobs(out)[-2, 3]
    assert blob[0] == compression + 128 * external
    light = minecraft_light(saves.minecraft_tags(blob), "BlockLight", [0])
    assert light[5:9, 5, 5].tolist() == [15, 14, 13, 12]


def test_lz4_blocks_are_those_of_the_java_library():
    """The bytes are what lz4-java 1.8's `LZ4BlockOutputStream` writes."""
    block = "4c5a34426c6f636b160500000005000000cfefc702766f78656c"
    end = "4c5a34426c6f636b16000000000000000000000000"
    assert compress(b"voxel", 4).hex() == block + end


def test_a_chunk_that_outgrows_its_sectors_gets_a_file_of_its_own(tmp_path, out):
    tags = nbtlib.File.parse(io.BytesIO(chunk(1, 1, [section(0, "stone")], lit=False)))
    tags["bulk"] = nbtlib.ByteArray(np.ones(254 * 4096, np.int8))
    relight_world(
        write_region(tmp_path / "w", {(1, 1): as_bytes(tags), (2, 1): chunk(2, 1)}, 3), out
    )
    assert {place: kind for place, (kind, _) in saves.minecraft_blobs(out).items()} == {
        (1, 1): 131,
        (2, 1): 3,
    }
    assert without_light(saves.minecraft_chunks(out)[1, 1]) == without_light(tags)


@pytest.mark.parametrize(
    "folders",
    [
        ("region", "DIM-1/region", "DIM1/region", "dimensions/pack/isles/region"),
        [f"dimensions/minecraft/{n}/region" for n in ("overworld", "the_nether", "the_end", "x/y")],
    ],
)
def test_all_dimensions_are_lit_and_two_have_no_sky(tmp_path, out, folders):
    for folder in folders:
        unlit = chunk(0, 0, [section(1, with_lamp((0, 0, 0)))], lowest=0, lit=False)
        write_region(tmp_path / "w" / folder, {(0, 0): unlit})
    assert relight_world(tmp_path / "w", out).lit == 4
    for folder, has_sky in zip(folders, (True, False, False, True), strict=True):
        tags = saves.minecraft_chunks(out / folder)[0, 0]
        assert minecraft_light(tags, "BlockLight", [1])[1, 1, 1] == 12
        assert {"SkyLight" in each for each in sections_of(tags).values()} == {has_sky}


@pytest.mark.parametrize(("sky", "is_kept"), [(None, True), (False, False)])
def test_stored_sky_is_dropped_only_if_asked(tmp_path, out, sky, is_kept):
    lit = chunk(0, 0, [section(1, "stone", sky=7)], lowest=0)
    write_region(tmp_path / "DIM-1" / "region", {(0, 0): lit})
    relight_world(tmp_path / "DIM-1", out, sky=sky)
    assert (
        saves.minecraft_chunks(out / "region")[0, 0]["sections"].snbt().count("Sky") == 3 * is_kept
    )


def test_the_end_keeps_sky_in_its_recent_chunks_alone(data, out):
    source, folder = data / "minecraft-more" / "26.1-end", "dimensions/minecraft/the_end/region"
    report = relight_world(source, out)
    assert (report.lit, report.lost_on_upgrade) == (318, 297)
    before, after = (saves.minecraft_chunks(each / folder) for each in (source, out))
    assert_servers_load(after, relit(source), range(16), lambda tags: tags["DataVersion"] == 4790)
    assert sum("SkyLight" in str(list(map(list, t["sections"]))) for t in after.values()) >= 18
    assert {p for p in before if after[p] == before[p]} >= {
        place for place, tags in before.items() if not servers.is_finished(tags)
    }


def test_the_end_differs_from_the_games_only_by_sky_from_chunks_that_have_none_yet(data):
    source = data / "minecraft-more" / "26.1-end"
    report = World.open(source).check_light()
    assert (report.differing, len(report.matching)) == ({}, 5078)
    recent = World.open(source, box=((48, 0, -48), (160, 256, 0)))
    alone = recent.check_light().differences
    assert alone.keys() <= report.differences.keys()
    # What is left lies on the region's edge, where the game knew the blocks beyond.
    assert all(z == -1 for _, _, z in alone), alone


def test_papers_light_is_ours_and_paper_keeps_what_we_write(data, out):
    source, folder = data / "minecraft-more" / "26.1-paper", "dimensions/minecraft/overworld/region"
    world = World.open(source)
    assert world.check_light().counts() == {
        "matching": 4297,
        "never_lit": 0,
        "outdated": 0,
        "differing": 0,
        "differing_on_rim": 71,
    }
    relight_world(source, out)
    assert_servers_load(saves.minecraft_chunks(out / folder), world, SPAN)
    assert relight_world(out, in_place=True).changed == 0


def test_our_rim_reads_back_lit(data, out):
    relight_world(data / "minecraft" / "1.16.5-village", out)
    world = World.open(out)
    assert world.light_at((8, 200, -8)) >> 12 == 15
    stored = world.light(*world.bounds)
    assert world.check_light().never_lit == []
    np.testing.assert_array_equal(stored, world.light(*world.bounds))


def test_one_run_mends_what_version_0_1_wrote(tmp_path, out):
    """The fixture is `write_two_dimensions`, relit by that version."""
    relight_world(Path(__file__).parents[2] / "fixtures" / "relit-by-0.1", out)
    relight_world(write_two_dimensions(tmp_path / "original"), tmp_path / "direct")
    for folder, heights in (("region", range(8)), ("DIM1/region", range(16))):
        mended, direct = (
            saves.minecraft_chunks(each / folder) for each in (out, tmp_path / "direct")
        )
        assert mended == direct
        assert_servers_load(mended, relit(tmp_path / "original" / folder), heights)


@pytest.mark.parametrize(
    ("version", "game", "generator", "lost"),
    [
        (3955, 4440, "noise", 0),
        (3955, 4554, "noise", 9),
        (3337, 3463, "flat", 9),
        (2730, 2860, "noise", 9),
        (2730, 2860, "flat", 0),
        (2860, 3105, "noise", 8),  # the rim
        (1952, 1976, "noise", 9),
    ],
)
def test_chunks_that_an_upgrade_will_relight_are_counted(
    tmp_path, out, version, game, generator, lost
):
    chunks = {(x, z): chunk(x, z, version=version) for x in range(3) for z in range(3)}
    write_region(tmp_path / "w" / "region", chunks)
    entry = f'"minecraft:overworld": {{generator: {{type: "minecraft:{generator}"}}}}'
    level = f"{{Data: {{DataVersion: {game}, WorldGenSettings: {{dimensions: {{{entry}}}}}}}}}"
    write_dat(tmp_path / "w" / "level.dat", level)
    assert relight_world(tmp_path / "w", out).lost_on_upgrade == lost


def test_chunks_that_await_an_upgrade_or_are_old_stay_as_they_are(tmp_path, out):
    chunks = {
        (x, z): chunk(x, z, [section(0, "stone")], lit=False) for x in range(5) for z in range(3)
    }
    chunks[0, 0] = chunk(0, 0, [section(0, "stone")], status="empty", **retrogen("spawn"))
    chunks[4, 0] = numbered_chunk(4, 0, np.ones((16, 16, 16, 2), int))
    report = relight_world(write_region(tmp_path / "w", chunks), out)
    assert (report.lit, report.rim, report.unfinished, report.too_old) == (13, 11, 1, 1)
    before, after = saves.minecraft_blobs(tmp_path / "w"), saves.minecraft_blobs(out)
    assert [place for place in before if before[place] == after[place]] == [(0, 0), (4, 0)]


def test_a_renamed_region_is_lit_at_its_slots(tmp_path, out):
    path = write_region(tmp_path / "w", {(0, 0): chunk(0, 0, [section(0, with_lamp((0, 0, 0)))])})
    with pytest.warns(DamageWarning, match="placed by their slots"):
        report = relight_world(path.rename(path.with_name("r.2.0.mca")), out, tile_size=32)
    tags = saves.minecraft_chunks(out)[64, 0]
    assert (len(report.notes), tags["xPos"], minecraft_light(tags, "BlockLight", [0])[1, 0, 0]) == (
        1,
        0,
        14,
    )


@pytest.mark.parametrize("tile_size", [32, 512])
def test_light_gets_into_the_sections_beyond_the_ends_of_a_void(tmp_path, out, tile_size):
    ends = [
        section(0, with_lamp((15, 2, 0))),
        section(15, with_lamp((15, 15, 0))),
        section(17, sky=3),
    ]
    chunks = {(1, 0): chunk(1, 0, ends, lowest=0), (2, 0): chunk(2, 0, lowest=0)}
    relight_world(write_region(tmp_path / "w", chunks), out, tile_size=tile_size)
    own, beside = (saves.minecraft_chunks(out)[place] for place in chunks)
    assert minecraft_light(own, "BlockLight", [-1])[15, 13:, 0].tolist() == [10, 11, 12]
    assert minecraft_light(beside, "BlockLight", [16])[0, :3, 0].tolist() == [13, 12, 11]
    assert minecraft_light(own, "SkyLight", [-1])[13:, 0, 0].tolist() == [15, 15, 14]
    assert (minecraft_light(own, "SkyLight", [16]) == 15).all() and 17 not in sections_of(own)


def test_a_table_and_the_flag_stand_in_for_learning(tmp_path, out):
    chunks = {(0, 0): chunk(0, 0, [section(0, with_lamp((0, 0, 0), "mod:lamp"))])}
    region = write_region(tmp_path / "w", chunks | {(2, 0): chunk(2, 0, [section(0, "mod:ore")])})
    table = tmp_path / "table.json"
    table.write_text(json.dumps({"blocks": {"mod:lamp": {"light": [2, 3, 9]}}}))
    with pytest.warns(UnknownBlocksWarning, match="mod:ore"):
        report = relight_world(region, out, blocks=table, allow_unknown=True, tile_size=32)
    assert report.unknown_blocks == {"mod:ore": 4096}
    assert minecraft_light(saves.minecraft_chunks(out)[0, 0], "BlockLight", [0])[1, 0, 0] == 8


def test_a_damaged_chunk_is_named_and_carried_over_while_the_rest_is_lit(voxjax, own_world, out):
    path = own_world / "region" / "r.0.0.mca"
    data = bytearray(path.read_bytes())
    data[(struct.unpack_from(">I", data)[0] >> 8) * 4096 + 40] ^= 255
    path.write_bytes(data)
    outcome = voxjax("relight", own_world, "--out", out, "--json")
    assert (outcome.status, outcome.json["lit"], len(outcome.json["damaged"])) == (3, 33, 1)
    assert "r.0.0.mca: chunk (0, 0): its compressed data is corrupt" in outcome.err
    blobs = saves.minecraft_blobs(out / "region")
    assert blobs[0, 0] == saves.minecraft_blobs(own_world / "region")[0, 0]
    flags = [saves.minecraft_tags(blobs[x, -1])["isLightOn"] for x in (-1, 0, 1)]
    assert (flags, saves.minecraft_tags(blobs[0, -2])["isLightOn"]) == ([0, 0, 0], 1)


@pytest.mark.parametrize(("length", "lit"), [(100, 26), (-4000, 33), (-9000, 32)])
def test_what_is_left_of_a_truncated_region_is_kept(own_world, out, tmp_path, length, lit):
    path = own_world / "region" / "r.0.0.mca"
    path.write_bytes(data := path.read_bytes()[:length])
    with pytest.warns(DamageWarning, match=r"r\.0\.0\.mca: .*cut short"):
        report = relight_world(own_world, out)
    assert report.lit == lit
    assert data[-100:] in (out / "region" / path.name).read_bytes()
    with pytest.warns(DamageWarning):
        assert len(relight_world(out, tmp_path / "again").damaged) == len(report.damaged)
    assert files_in(tmp_path / "again") == files_in(out)


@pytest.mark.parametrize("entry", [0x100, 0x3001, 0x7FFF01])
def test_a_chunk_that_the_index_has_lost_stays_in_the_file(own_world, entry):
    path = own_world / "region" / "r.0.0.mca"
    before = path.read_bytes()
    path.write_bytes(struct.pack(">I", entry) + before[4:])
    with pytest.warns(DamageWarning, match=r"chunk \(0, 0\)"):
        assert relight_world(path, in_place=True).changed == 7
    after = path.read_bytes()
    assert (after[:4], after[8192 : len(before)]) == (struct.pack(">I", entry), before[8192:])
    path.write_bytes(before[:4] + after[4:])
    assert relight_world(path, in_place=True).lit == 8


def test_an_lz4_block_that_does_not_match_its_checksum_is_damage(tmp_path, out):
    relight_world(write_region(tmp_path / "w", {(0, 0): chunk(0, 0)}, 4), out)
    path = out / "r.0.0.mca"
    path.write_bytes(path.read_bytes().replace(b"full", b"fuel"))
    with pytest.warns(DamageWarning, match="does not match its checksum"):
        relight_world(out, in_place=True)


@pytest.mark.parametrize(
    ("folder", "sky", "has_sky"),
    [("the_end", None, True), ("dimensions/pack/the_end", None, True), ("copy", False, False)],
)
def test_the_sky_where_a_folders_name_misleads(tmp_path, out, folder, sky, has_sky):
    write_region(
        tmp_path / folder / "region", {(0, 0): chunk(0, 0, [section(0, "stone")], lit=False)}
    )
    if folder == "the_end":
        (tmp_path / folder / "level.dat").touch()
    relight_world(tmp_path / folder, out, sky=sky)
    assert ("SkyLight" in sections_of(saves.minecraft_chunks(out / "region")[0, 0])[0]) == has_sky


def test_a_renamed_copy_is_lit_alone_and_only_copied_in_its_world(own_world, out, tmp_path):
    copy = shutil.copy(own_world / "region" / "r.-1.0.mca", own_world / "region" / "r.-1.0 (1).mca")
    (own_world / "region" / "r.-1.0.mca").unlink()
    assert relight_world(own_world, out).lit == 26
    assert (out / "region" / copy.name).read_bytes() == copy.read_bytes()
    assert relight_world(copy, tmp_path / "alone").lit == 8
    assert list(files_in(tmp_path / "alone")) == [copy.name]


@pytest.mark.parametrize("job", ["relight", "edit"])
def test_just_the_chunks_that_change_are_stamped(own_world, job):
    regions, began = own_world / "region", int(time.time())
    before = saves.minecraft_blobs(regions)
    if job == "relight":
        relight_world(own_world, in_place=True)
    else:
        world = World.open(own_world)
        world.fill((1, 40, 1), (2, 41, 2), "stone")
        world.write_back(in_place=True)
    after, times = saves.minecraft_blobs(regions), saves.minecraft_times(regions)
    changed = {place for place in before if before[place] != after[place]}
    assert {place for place, stamp in times.items() if began <= stamp <= time.time()} == changed
    assert changed and all(times[place] == 0 for place in before.keys() - changed)


def test_two_writes_within_a_second_get_different_stamps(own_world, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    world, stamps = World.open(own_world), []
    for block in ("stone", "dirt", "sand"):
        world.fill((1, 40, 1), (2, 41, 2), block)
        world.write_back(in_place=True)
        stamps.append(saves.minecraft_times(own_world / "region")[0, 0])
    assert stamps == [10**9, 10**9 + 1, 10**9 + 2]


@pytest.mark.parametrize("job", ["in place", "copy", "edit"])
def test_a_lone_region_is_lit_by_the_lamps_beside_it(tmp_path, out, job):
    lamp = np.full((16, 16, 16), "air", "U10")
    lamp[15, 0, 8] = "glowstone"
    beside = write_region(tmp_path / "region", {(-1, 0): chunk(-1, 0, [section(1, lamp)])})
    path = write_region(tmp_path / "region", {(0, 0): chunk(0, 0, [section(0, "stone")])})
    before = beside.read_bytes()
    if job == "edit":
        world = World.open(path)
        world.fill((9, 0, 9), (10, 1, 10), "dirt")
        world.write_back(in_place=True)
    else:
        relight_world(path, **({"out": out} if job == "copy" else {"in_place": True}))
    chunks = saves.minecraft_chunks(out if job == "copy" else path.parent)
    assert saves.minecraft_light(chunks[0, 0], "BlockLight", [1])[0, 0, 8] == 14
    assert beside.read_bytes() == before and ((-1, 0) in chunks) == (job != "copy")


@pytest.mark.parametrize(("folder", "has_sky"), [("bare", True), ("DIM-1", False)])
@pytest.mark.parametrize("job", ["relight", "edit"])
def test_chunks_that_say_they_are_lit_and_store_nothing_get_sky(
    tmp_path, out, folder, has_sky, job
):
    write_region(tmp_path / folder / "region", {(0, 0): chunk(0, 0, [section(0, "stone")])})
    if job == "relight":
        relight_world(tmp_path / folder / "region", out)
    else:
        world = World.open(tmp_path / folder / "region")
        world.fill((9, 0, 9), (10, 1, 10), "dirt")
        world.write_back(out)
    above = sections_of(saves.minecraft_chunks(out)[0, 0]).get(1, {})
    assert ("SkyLight" in above and saves.levels_of(above["SkyLight"]).min() == 15) == has_sky


def test_a_relight_of_an_open_world_is_written_back(minecraft_world, relit_files, out, tmp_path):
    world = World.open(minecraft_world)
    assert world.write_back(tmp_path / "as it was").lit == 0
    world.relight()
    assert world.write_back(out).lit == 34
    assert files_in(out) == relit_files
    world.relight("fullbright")
    with pytest.warns(LossWarning, match=r"relight_world\(calculation="):
        world.write_back(tmp_path / "bright")
