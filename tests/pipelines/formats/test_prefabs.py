import json

import numpy as np
import pytest

from pipelines import FormatError, Opacity, UnknownBlocksWarning, World
from tests.builders import prefabs
from tests.builders.hytale import write_pack
from tests.builders.prefabs import entry, filler
from tests.reference.builds import read_lpf, read_prefab_json

pytestmark = pytest.mark.filterwarnings("ignore::pipelines.UnknownBlocksWarning")

NONE = (0, 0, 0)
SAMPLE = {
    (0, 0, 0): ("Rock", 0, NONE, None),
    (-1, 2, 3): ("Bed", 1, NONE, None),
    (-1, 2, 2): ("Bed", 1, (0, 0, -1), None),
    (1, 0, 0): ("Lamp", 0, NONE, None),
    (1, 1, 0): ("Empty", 0, NONE, "Water"),
}
ROCK = entry((0, 0, 0), "Rock")


@pytest.fixture(params=["hut.prefab.json", "hut.prefab.json.lpf"])
def write(request, tmp_path):
    """Writes either kind of file."""

    def write_file(*parts, **options):
        make = prefabs.lpf if request.param.endswith(".lpf") else prefabs.json_file
        (tmp_path / request.param).write_bytes(make(*parts, **options))
        return tmp_path / request.param

    return write_file


def states_of(world):
    """Returns the name, rotation, filler and fluid of each cell that is not air."""
    states = [(block.name, block.rotation, block.filler, block.fluid) for block in world.blocks]
    ids = world.block_ids(*world.bounds)
    cells = map(tuple, (np.argwhere(ids) + world.bounds.low).tolist())
    return dict(zip(cells, (states[each] for each in ids[ids > 0]), strict=True))


@pytest.mark.parametrize("anchor", [(0, 0, 0), (70, -3, -1000)])
def test_cells_are_measured_from_the_anchor(write, anchor):
    world = World.open(write(*prefabs.sample(), anchor=anchor))
    assert (world.format, world.rules.name) == ("prefab", "hytale")
    assert world.bounds == ((-1, 0, 0), (2, 3, 4))
    assert states_of(world) == SAMPLE
    assert world.loaded(*world.bounds).all()


def test_every_rotation_and_the_ends_of_filler(write):
    offsets = [(-16, 15, 1), (15, -1, -16), (2, -16, 15), (0, 0, 0)] * 16
    blocks = [entry((n, 0, 0), "Bed", rotation=n, filler=filler(*offsets[n])) for n in range(64)]
    expected = {(n, 0, 0): ("Bed", n, offsets[n], None) for n in range(64)}
    assert states_of(World.open(write(blocks))) == expected


def test_a_block_with_a_chance_is_always_there(write):
    blocks = [ROCK, entry((1, 0, 0), "25%Rock"), entry((2, 0, 0), "0.5%Rock", rotation=0)]
    assert World.open(write(blocks)).block_counts().tolist() == [0, 3]


def test_fluids_share_a_cell_or_have_their_own(write):
    levels = {(0, 0, 0): "Water", (0, 1, 0): "Lava", (0, 2, 0): "Empty"}
    fluids = [entry(cell, name, level=1) for cell, name in levels.items()]
    assert states_of(World.open(write([ROCK], fluids))) == {
        (0, 0, 0): ("Rock", 0, NONE, "Water"),
        (0, 1, 0): ("Empty", 0, NONE, "Lava"),
    }


def test_a_box(write):
    world = World.open(write(*prefabs.sample()), box=((0, -9, -9), (9, 1, 9)))
    assert world.bounds == ((0, 0, 0), (2, 1, 4))
    assert states_of(world) == {cell: SAMPLE[cell] for cell in [(0, 0, 0), (1, 0, 0)]}


@pytest.mark.parametrize(("migration", "name"), [(8, "Lamp"), (9, "Candle")])
def test_assets_define_and_rename_blocks(write, tmp_path, migration, name):
    assets = {
        "Items/Lamp": {"BlockType": {"Opacity": "Cutout", "Light": {"Color": "#e90"}}},
        "Block/Migrations/8": {"NameMigrations": {"Candle": "Lamp"}},
    }
    path = write([ROCK, entry((1, 0, 0), "Candle")], migration=migration)
    with pytest.warns(UnknownBlocksWarning, match="Rock"):
        world = World.open(path, blocks=write_pack(tmp_path / "pack", assets))
    block = world.blocks[world.block_ids(*world.bounds)[1, 0, 0]]
    defined = (Opacity.CUTOUT, (14, 9, 0)) if name == "Lamp" else (Opacity.SOLID, (0, 0, 0))
    assert (block.name, block.opacity, block.light) == (name, *defined)


def test_json_as_people_save_it(tmp_path):
    text = prefabs.json_file(*prefabs.sample()).replace(b"{", b"{ // a hut", 1)
    text = text.replace(b'"Rock"', b'"Rock",').replace(b"\n", b"\r\n")
    (tmp_path / "HUT.PREFAB.JSON").write_bytes(b"\xef\xbb\xbf" + text + b"\r\n")
    assert states_of(World.open(tmp_path / "HUT.PREFAB.JSON")) == SAMPLE


def test_a_store_keeps_which_air_was_listed(write, tmp_path):
    prefab = World.open(write([ROCK, entry((2, 0, 0), "Empty")]))
    prefab.save(tmp_path / "store")
    for source in prefab, World.open(tmp_path / "store"):
        wall = World.from_array(np.ones((3, 1, 1), int), ["air", "stone"])
        wall.paste(source)
        assert wall.block_counts()[0] == 1


def as_json(**keys):
    return json.dumps(prefabs.tree([ROCK]) | keys).encode()


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("prefab.json", as_json(version=9), "version is 9"),
        ("prefab.json", as_json(blocks=[]), "no blocks"),
        ("prefab.json", as_json(blocks=[ROCK, ROCK]), r"blocks\[1\]: .*two blocks at \(0, 0, 0\)"),
        ("prefab.json", as_json(blocks=[ROCK | {"y": 0.5}]), r"blocks\[0\]: y must be a whole"),
        ("prefab.json", as_json(fluids=[{"x": 0, "y": 0, "z": 0}]), "name is missing"),
        ("prefab.json", as_json(anchorX=10**30), "blocks from 0"),
        ("lpf", prefabs.lpf([ROCK], version=22), "version is 22"),
        ("lpf", prefabs.lpf([ROCK])[:-1], "cut short"),
        ("lpf", prefabs.lpf([ROCK]) + b"\0", "goes on"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(tmp_path, suffix, content, message):
    (tmp_path / f"hut.{suffix}").write_bytes(content)
    with pytest.raises(FormatError, match=rf"hut\.{suffix}: .*{message}"):
        World.open(tmp_path / f"hut.{suffix}")


@pytest.mark.parametrize(
    ("pattern", "read", "count"), [("*.json", read_prefab_json, 28), ("*.lpf", read_lpf, 96)]
)
def test_real_files_equal_the_reference(data, pattern, read, count):
    paths = sorted((data / "hytale" / "prefabs").rglob(pattern))
    assert len(paths) == count
    for path in paths:
        found = {
            cell: (name, rotation, filler(*offset), fluid or "Empty")
            for cell, (name, rotation, offset, fluid) in states_of(World.open(path)).items()
        }
        listed = {cell: state[:4] for cell, state in read(path).items()}
        assert found == {c: s for c, s in listed.items() if s[::3] != ("Empty", "Empty")}, path


def test_real_twins_agree(data):
    caches = sorted((data / "hytale" / "prefabs" / "into-the-heart").glob("*.lpf"))
    assert len(caches) == 4
    for cache in caches:
        binary, text = World.open(cache), World.open(cache.with_suffix(""))
        assert (binary.bounds, states_of(binary)) == (text.bounds, states_of(text))
