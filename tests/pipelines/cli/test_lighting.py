"""The lighting commands, on a live manager and on saved worlds."""

import numpy as np
import pytest

from pipelines import LightingManager, World, relight_world
from tests.builders.worlds import BLOCKS, LAMP


@pytest.fixture
def world():
    lit = World.from_array(np.zeros((128, 32, 32), int), BLOCKS)
    lit.relight()
    return lit


def test_on_a_live_manager(world):
    manager = LightingManager(world)
    assert manager.command("lighting invalidate --one 5 5 5") == "invalidated section (0, 0, 0)"
    assert manager.command("/lighting info --detail").splitlines() == [
        "calculation: seamless",
        "queue size: 2",
        "waiting for a neighbour: 0",
        "sections: 4",
        "with local light: 3",
        "with global light: 2",
    ]
    manager.wait()
    assert manager.command("lighting invalidate") == "invalidated all 4 sections"
    assert manager.command("calculation Flood") == "the calculation is flood"
    assert manager.command("info") == "calculation: flood\nqueue size: 4"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "is not a command"),
        ("lighting info --all", "is not a command"),
        ("lighting calculation fast", "unknown calculation"),
        ("lighting invalidate --one 1 2 x", "three whole numbers"),
        ("lighting invalidate --one -1 2 3", r"section \(-1, 0, 0\), which is not loaded"),
    ],
)
def test_bad_lines(world, line, message):
    with pytest.raises(ValueError, match=message):
        LightingManager(world).command(line)


def test_a_store_remembers_what_is_out_of_date(voxjax, world):
    def info():
        found = voxjax("lighting", "info", "store", "--json").json
        return found["calculation"], found["queue_size"], found["with_global_light"]

    world.set_blocks((5, 5, 5), LAMP)
    world.save("store")
    assert info() == ("seamless", 2, 2)
    assert World.open("store").check_light().outdated == [(0, 0, 0), (1, 0, 0)]
    assert LightingManager(World.open("store", box=((0, 0, 0), (99, 9, 9)))).queue_size == 4

    assert voxjax("lighting", "invalidate", "store", "--one", 40, 0, 0, "--json").json["lit"] == 3
    assert (info(), World.open("store").light_at((6, 5, 5))) == (("seamless", 0, 4), 0xF18E)
    voxjax("lighting", "calculation", "fullbright", "store")
    assert "4 sections" in voxjax("lighting", "invalidate", "store").out
    assert (info(), World.open("store").light_at((6, 5, 5))) == (("fullbright", 0, 4), 0xF000)
    relight_world("store", in_place=True, calculation="flood")
    assert info() == ("flood", 0, 4)


def test_a_games_world_is_only_looked_at(voxjax, hytale_world, tmp_path):
    table = hytale_world / "table.json"
    relight_world(hytale_world, tmp_path / "lit", blocks=table)
    lines = voxjax("lighting", "info", "lit", "--detail", "--blocks", table).out.splitlines()
    assert [line.split()[-1] for line in lines] == ["flood", "120", "0", "150", "150", "30"]
    refused = voxjax("lighting", "invalidate", "lit")
    assert (refused.status, "not a store" in refused.err) == (2, True)
