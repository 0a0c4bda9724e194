"""Python and C++ agree on a kernel's buffers by their names, and never by a field's position."""

import collections
import re
import types

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jaxcore import PlayerPhysics, available_backends
from jaxcore.native import declarations
from jaxcore.rays.march import CAST_RAYS, search_for
from jaxcore.rays.types import MarchOptions, Rays
from pipelines import World

pytestmark = pytest.mark.skipif("native" not in available_backends(), reason="needs the kernels")

RAY = Rays(
    origins=np.float32([[0.5, 3, 0.25]]),
    origin_cells=np.int32([[1, 0, 2]]),
    directions=np.float32([[0, -2, 0]]),
    ranges=np.float32([9]),
)


@pytest.fixture(scope="module")
def search():
    grid = jax.tree.map(np.asarray, World.from_array(np.ones((4, 1, 4), int), ["air", "a"]).grid)
    return search_for(grid, grid.table.stops, MarchOptions())


def on_host(search, rays):
    return CAST_RAYS("native", search=search, rays=rays)


def through_xla(search, rays):
    return jax.jit(lambda rays: CAST_RAYS("native", search=search, rays=rays))(rays)


@pytest.mark.parametrize("cast", [on_host, through_xla])
def test_buffers_of_one_type_arrive_under_their_names_in_any_order(search, cast):
    backwards = collections.namedtuple("Backwards", Rays._fields[::-1])
    for rays in (RAY, backwards(**RAY._asdict())):
        hits = cast(search, rays)
        assert (hits.status.tolist(), hits.distance.tolist()) == ([0], [2])
        assert (hits.point.tolist(), hits.normal.tolist()) == ([[0.5, 1, 0.25]], [[0, 1, 0]])
        assert (hits.cell.tolist(), hits.block.tolist()) == ([[1, 0, 2]], [1])


def test_a_bound_kernel_fills_results_by_their_names(search):
    expected = on_host(search, RAY)
    into = types.SimpleNamespace(**{n: np.empty_like(f) for n, f in expected._asdict().items()})
    CAST_RAYS.bind("native", rows="rays", search=search)(RAY, into)
    for name, field in expected._asdict().items():
        assert_array_equal(getattr(into, name), field)


@pytest.mark.parametrize("name", declarations.kernel_names())
def test_cpp_reads_the_fields_in_the_order_in_which_python_sends_them(name):
    structs = dict(re.findall(r"struct (\w+) \{\n(.*?)(?:\n\n|\};)", declarations.header(), re.S))

    def leaves(struct, prefix=""):
        for kind, member in re.findall(r"^  (.+) (\w+);$", structs[struct], re.M):
            if kind in structs:
                yield from leaves(kind, f"{prefix}{member}.")
            else:
                yield prefix + member, kind.startswith("Span")

    def last_names(fields):
        return [field.path.split(".")[-1] for field in fields]

    declared, read = declarations.declaration_of(name), leaves(name.title().replace("_", ""))
    sorted_out = collections.defaultdict(list)
    for path, is_buffer in read:
        sorted_out[path.startswith("out."), is_buffer].append(path.split(".")[-1])
    assert sorted_out[False, True] == last_names(declared.operands)
    assert sorted_out[False, False] == last_names(declared.settings)
    assert sorted_out[True, True] == last_names(declared.results)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"origins": np.zeros((1, 3), "i4")}, r"rays.origins .* float32\[#ray 3\], not int32"),
        ({"ranges": np.zeros((1, 1), "f4")}, r"rays.ranges .* not float32\[1, 1\]"),
        ({"origins": np.ones((2, 3), "f4"), "ranges": np.ones(3, "f4")}, "rays.ranges"),
    ],
)
def test_a_buffer_that_is_not_as_declared_is_named(search, change, words):
    with pytest.raises(ValueError, match=words):
        through_xla(search, RAY._replace(**change))


def test_the_record_of_physics_has_every_constant():
    native = set(declarations.RECORDS["PlayerPhysics"])
    assert native ^ set(PlayerPhysics._fields) == {"ladder_alignment", "ladder_angle"}
