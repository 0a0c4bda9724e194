"""The light kernels as a caller's own program would use them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcore
from jaxcore import LightRules, SectionBatch, Sections, Skyline
from jaxcore.sections import expand
from pipelines import HYTALE_RULES
from pipelines.voxels.light_table import pack_light_table
from tests.builders.worlds import BLOCKS, LAMP, STONE

TABLE = pack_light_table(BLOCKS, HYTALE_RULES)
ROOFED = Skyline(np.full((1, 32, 32), 100, np.int32), np.zeros(2, np.int32))


@pytest.fixture(scope="module")
def diagonal_pair():
    """Two sections that share an edge, with a lamp on it in the first."""
    cells = np.zeros((1, 32, 32, 32), np.uint16)
    cells[0, 31, 31, 5] = LAMP
    cells[0, 3, 7, 4] = STONE
    neighbours = np.full((2, 3, 3, 3), -1, np.int32)
    neighbours[0, 2, 2, 1], neighbours[1, 0, 0, 1] = 1, 0
    return SectionBatch(
        np.int32([[0, 0, 0], [1, 1, 0]]), neighbours, Sections(np.int32([0, ~0]), cells)
    )


def test_only_the_server_hops_over_an_edge(diagonal_pair, backend):
    @jax.jit
    def both(batch):
        local = jaxcore.local_light(batch, TABLE, ROOFED, backend)
        hopped = jaxcore.global_light(batch, TABLE, local, backend)
        return expand(hopped), expand(jaxcore.seamless_light(batch, TABLE, ROOFED, backend))

    hopped, seamless = both(diagonal_pair)
    assert hopped[1, 0, 0, 5] == 13 | 7 << 4
    assert hopped[1, 2, 1, 5] == 10 | 4 << 4
    assert not seamless[1].any()


def test_vmap_over_heightmaps(diagonal_pair, backend):
    def sky(height):
        skyline = ROOFED._replace(heights=jnp.full((1, 32, 32), height))
        return (
            expand(jaxcore.seamless_light(diagonal_pair, TABLE, skyline, backend))[0, 9, 0, 9] >> 12
        )

    assert jax.vmap(sky)(jnp.array([0, 4, 20])).tolist() == [15, 11, 0]


def test_heights(diagonal_pair, backend):
    heights = np.array(jaxcore.column_heights(diagonal_pair, TABLE, np.int32([[0, -1]]), backend))
    assert heights[0, 3, 4] == 7
    assert np.count_nonzero(heights != -(2**30)) == 1


@pytest.mark.parametrize(
    "costs", [((0, 1, 1, 1), (0,) * 4), ((1,) * 4, (16, 0, 0, 0)), ((1,) * 3, (0,) * 4)]
)
def test_rules_that_would_not_dim_the_light_are_refused(costs):
    with pytest.raises(ValueError, match="four whole costs"):
        LightRules(*costs)
