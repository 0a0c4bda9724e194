"""Random damage to a region gives a world or a FormatError, and nothing else."""

import numpy as np
import pytest

from pipelines import FormatError, World
from tests.builders import hytale, minecraft

pytestmark = pytest.mark.filterwarnings(
    "ignore::pipelines.UnknownBlocksWarning", "ignore::pipelines.DamageWarning"
)


def mutated(data, random):
    """Bulk cell data is forgiving, so changes go where the bytes vary."""
    data = np.frombuffer(data, np.uint8).copy()
    places = np.flatnonzero(np.diff(data))
    data[random.choice(places, random.integers(1, 4))] = random.choice(
        [0, 1, 3, 127, 255, random.integers(256)]
    )
    return data.tobytes()


def hytale_chunk():
    names = np.full(hytale.SECTION, "Rock")
    names[0, 0, 0] = "Lamp"
    return hytale.chunk({1: hytale.section(names, "Water", 1, 1, light=(names == "Lamp") * 9)})


def minecraft_chunk():
    states = np.full((16, 16, 16), "stone", "U40")
    states[0, 0, :2] = "oak_stairs[half=top,shape=straight]", "light[level=3]"
    return minecraft.chunk(0, 0, [minecraft.section(1, states, sky=3, block=0)])


@pytest.mark.parametrize(
    ("game", "make_chunk"), [(hytale, hytale_chunk), (minecraft, minecraft_chunk)]
)
@pytest.mark.parametrize("in_container", [False, True])
def test_damaged_regions(tmp_path, game, make_chunk, in_container):
    random, sound, refused = np.random.default_rng(0), make_chunk(), 0
    for _ in range(400):
        path = game.write_region(
            tmp_path, {(0, 0): sound if in_container else mutated(sound, random)}
        )
        if in_container:
            path.write_bytes(mutated(path.read_bytes(), random))
        try:
            world = World.open(path)
            world.light((0, 0, 0), (32, 64, 32))
        except FormatError as error:
            assert path.name in str(error)
            refused += 1
    assert refused > 100
