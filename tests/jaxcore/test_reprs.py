import jax
import numpy as np

from jaxcore import Readings
from pipelines import EXAMPLE_PACK, Arena, Block, InteractionAssets, Opacity, VolumeIndex, World


def test_a_million_hits_take_a_line_for_each_field():
    world = World.from_array(np.ones((1, 1, 1), int), ["air", "stone"])
    directions = np.repeat([(0, -1, 0), (0, 1, 0)], (999_000, 1000), axis=0)
    lines = [
        line.split(maxsplit=2)
        for line in repr(world.raycast((0.5, 3, 0.5), directions)).split("\n")
    ]
    assert len(lines) == 7
    assert lines[1] == ["status", "int32[1000000]", "999,000 HIT, 1,000 LEFT_WORLD"]
    assert lines[2] == ["distance", "float32[1000000]", "2 to 2, 1,000 not finite"]


def test_a_result_can_be_shown_whatever_jax_puts_in_it():
    shown = []
    jax.eval_shape(lambda x: shown.append(repr(Readings(x, None))), np.zeros(2, np.float32))
    assert shown[0].split() == ["Readings", "distance", "float32[2]", "traced", "block", "None"]


def test_a_block_shows_what_sets_it_apart():
    lamp = Block("lamp", Opacity.CUTOUT, (1, 2, 3))
    assert repr(Block("stone")) == "Block('stone')" and eval(repr(lamp)) == lamp


def test_objects_say_what_they_hold():
    assets = InteractionAssets(EXAMPLE_PACK)
    arena = Arena(None, assets)
    arena.spawn((0, 0, 0))
    assert "items: 6" in repr(assets) and "entities: 1" in repr(arena)
    assert "volumes: 0" in repr(VolumeIndex())
