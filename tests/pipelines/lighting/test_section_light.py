"""Section light as a value, its builder, and lookups under jit."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxcore import light_at, pack_light, unpack_light
from pipelines import Channel, SectionLight, SectionLightBuilder
from tests.builders.worlds import BLOCKS, LAMP, world_of_parts


@pytest.mark.parametrize("share", [0, 0.001, 1])
def test_the_tree_holds_every_cell(share):
    random = np.random.default_rng(0)
    cells = np.where(
        random.random((32, 32, 32)) < share, random.integers(1 << 16, size=(32,) * 3), 7
    )
    light = SectionLight(cells, change_id=9)
    np.testing.assert_array_equal(light.to_array(), cells)
    np.testing.assert_array_equal(light.raw(np.arange(32768)), cells.transpose(1, 2, 0).ravel())
    assert SectionLightBuilder(light).build() == light != SectionLight(cells)


def test_a_node_takes_17_bytes_and_equal_runs_merge():
    builder = SectionLightBuilder(0xF000, change_id=65535)
    uniform = builder.build()
    assert (uniform.nbytes, builder.set_red(3, 4, 5, 1).build().nbytes) == (17, 5 * 17)
    assert {builder.set_red(3, 4, 5, 0).build()} == {uniform}
    assert SectionLight(np.indices((32, 32, 32))[0]).nbytes == 4681 * 17
    with pytest.raises(AttributeError):
        uniform.change_id = 1


@pytest.mark.parametrize("cell", [(3, 4, 5), (4 * 1024 + 5 * 32 + 3,)])
def test_getters_and_setters(cell):
    builder = SectionLightBuilder().set_raw(*cell, 0x4321)
    earlier = builder.build()
    builder.set_red(*cell, 9).set_green(*cell, 12).set_blue(*cell, 0).set_sky(*cell, 15)
    for light in (builder, builder.build()):
        getters = (
            light.red,
            light.green,
            light.blue,
            light.sky,
            light.intensity,
            light.block_light,
        )
        assert [getter(*cell) for getter in getters] == [9, 12, 0, 15, 12, 0x0C9]
        assert (type(light.raw(3, 4, 5)), light.raw(3, 4, 5), light.raw(5, 4, 3)) == (
            int,
            0xF0C9,
            0,
        )
    assert (builder.set_block_light(*cell, 0x777).raw(*cell), earlier.raw(*cell)) == (
        0xF777,
        0x4321,
    )
    assert builder.set_sky([0, 1], 0, 0, [2, 3]).sky([0, 1, 2]).tolist() == [2, 3, 0]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda b: b.red(32768), "an index must be a whole number from 0 to 32767"),
        (lambda b: b.sky(0, -1, 0), "y must be"),
        (lambda b: b.raw(1, 2), "a cell is an index, or x, y and z"),
        (lambda b: b.set_red(0, 16), "the value must be a whole number from 0 to 15"),
        (lambda b: b.set_block_light(0, 0x1000), "from 0 to 4095"),
        (lambda b: SectionLight(np.zeros((16, 16, 16), int)), "must have the shape"),
        (lambda b: SectionLight(0, 65536), "a change id"),
    ],
)
def test_bad_arguments(attempt, message):
    with pytest.raises((ValueError, TypeError), match=message):
        attempt(SectionLightBuilder())


def test_packing():
    assert (pack_light(1, 2, 3, 15), unpack_light(0xF321)) == (0xF321, (1, 2, 3, 15))
    every = np.arange(1 << 16, dtype=np.uint16)
    np.testing.assert_array_equal(
        pack_light(*(level.astype(np.int8) for level in unpack_light(every))), every
    )
    np.testing.assert_array_equal(
        jax.jit(lambda light: pack_light(*unpack_light(light)))(every), every
    )


def test_lookups_under_jit_vmap_and_scan():
    row = np.reshape([LAMP, 0, 0, 0], (4, 1, 1))
    corners = [(-2, -1, 0), (30, 900, -5), (10**9 - 4, 0, -(10**9))]
    world = world_of_parts(dict.fromkeys(corners, row), BLOCKS)
    world.relight()

    @jax.jit
    @jax.vmap
    def along(start, grid=world.light_grid):
        def step(cell, _):
            return cell.at[0].add(1), light_at(grid, cell) & 15

        return jax.lax.scan(step, start, length=5)[1]

    assert along(jnp.array(corners)).tolist() == [[15, 14, 13, 12, 0]] * 3
    assert light_at(world.light_grid, (-1, -1, 0)) == 0xF18E
    with pytest.raises(TypeError, match="floor positions first"):
        light_at(world.light_grid, np.zeros(3))


def test_light_by_channel_number_and_from_three_levels():
    builder = SectionLightBuilder().set_level(1, 2, 3, 9, channel=3)
    builder.set_rgb(2145, red=1, green=2, blue=3).set_level(2145, 7, channel=Channel.GREEN)
    assert [builder.build().level(1, 2, 3, channel=each) for each in Channel] == [1, 7, 3, 9]
    assert builder.set_block_light(1, 2, 3, 0x456).raw(2145) == 0x9456
    with pytest.raises(ValueError, match="a channel must be a whole number from 0 to 3"):
        builder.level(0, channel=4)
    with pytest.raises(ValueError, match="green must be a whole number from 0 to 15"):
        builder.set_rgb(0, red=0, green=16, blue=0)
