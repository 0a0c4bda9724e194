"""The CUDA sources beside their CPU twins: on a card if there is one, and otherwise on the host."""

import contextlib
import functools
import re
import subprocess
import sys
from operator import attrgetter
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxcore
import pipelines
from jaxcore import backends
from jaxcore.native import library, trial
from jaxcore.native.declarations import kernel_names
from jaxcore.native.samples import samples_of
from jaxcore.native.signatures import Signature
from tests import cuda_on_host
from tests.cuda_on_host import Order

pytestmark = pytest.mark.usefixtures("cuda")
ON_CARD = backends.has_card()
on_host_only = pytest.mark.skipif(ON_CARD, reason="a card chooses its own order")

KERNELS = kernel_names("cuda")


def twins(kernel, arguments, calling=lambda call, operands: call(*operands)):
    """Returns the results of the CUDA twin, which `calling` may map over worlds."""
    signature = Signature(kernel)

    def call(*operands):
        own = with_operands(signature, arguments, operands)
        target = library.target_of(kernel, "cuda")
        return library.call_traced(signature, target, own, with_scratch=True)

    return jax.device_get(calling(call, signature.operands(arguments)))


def with_operands(signature, arguments, operands):
    """Returns the same settings with other operands."""
    declaration, top = signature.declaration, SimpleNamespace()
    settings = [
        attrgetter(field.path)(SimpleNamespace(**arguments)) for field in declaration.settings
    ]
    for field, value in zip(
        declaration.operands + declaration.settings, [*operands, *settings], strict=True
    ):
        *groups, name = field.path.split(".")
        holder = top
        for group in groups:
            holder = vars(holder).setdefault(group, SimpleNamespace())
        setattr(holder, name, value)
    return vars(top)


def assert_same_bits(kernel, found, arguments):
    signature = Signature(kernel)
    expected = trial.comparable(signature, library.call_on_host(signature, "scalar", arguments))
    for name, values in trial.comparable(signature, found).items():
        if ON_CARD and kernel == "clip_faces":
            assert_allclose(values, expected[name], atol=1e-4)  # a card has its own sine
        else:
            assert values.tobytes() == expected[name].astype(values.dtype).tobytes(), name


@pytest.mark.parametrize(
    "order", [Order.FORWARD, *(pytest.param(o, marks=on_host_only) for o in list(Order)[1:])]
)
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_twin_gives_the_cpus_bits_with_its_threads_in_any_order(kernel, order):
    with contextlib.nullcontext() if order is Order.FORWARD else cuda_on_host.scheduled(order):
        for arguments in samples_of(kernel, seed=order):
            assert_same_bits(kernel, twins(kernel, arguments), arguments)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_sample_makes_its_kernel_work(kernel):
    signature = Signature(kernel)
    first, second = (
        trial.comparable(
            signature, library.call_on_host(signature, "scalar", samples_of(kernel, seed)[0])
        )
        for seed in range(2)
    )
    alike = {name for name in first if np.array_equal(first[name], second[name])}
    assert alike <= {"kinds", "climbing", "ladder", "dead"}


@pytest.mark.parametrize("kernel", KERNELS)
def test_nested_vmaps_give_each_world_its_own_bits(kernel):
    """The first operand is mapped by all three axes, the last by none, and the rest by one."""
    signature, samples = Signature(kernel), [samples_of(kernel, seed)[0] for seed in range(2)]
    sizes = (2, 1, 2) if "light" in kernel else (2, 3, 2)
    choices = list(zip(*map(signature.operands, samples), strict=True))
    axes = [[0, 1, 2]] + [[(1 + place) % 3] for place in range(len(choices) - 2)] + [[]]

    def chosen(place, world):
        return choices[place][sum(world[axis] for axis in axes[place]) % 2]

    def stacked(place):
        shape = [sizes[axis] for axis in axes[place]]
        worlds = (dict(zip(axes[place], index, strict=True)) for index in np.ndindex(*shape))
        return np.reshape(
            [chosen(place, world) for world in worlds], (*shape, *choices[place][0].shape)
        )

    def mapped(call, _):
        for axis in (2, 1, 0):
            call = jax.vmap(call, tuple(0 if axis in own else None for own in axes))
        return call(*map(stacked, range(len(choices))))

    results = twins(kernel, samples[0], mapped)
    for world in np.ndindex(*sizes):
        own = with_operands(
            signature, samples[0], [chosen(place, world) for place in range(len(choices))]
        )
        if kernel == "update_light":  # the CPU's would rely on light that these blocks never had
            expected = twins(kernel, own)
            assert_array_equal(
                *(
                    trial.comparable(signature, each)["light"]
                    for each in ([r[world] for r in results], expected)
                )
            )
        else:
            assert_same_bits(kernel, [result[world] for result in results], own)


def test_more_worlds_than_a_grid_has_room_for():
    table = pipelines.block_table(["air", "stone"])
    grid = jaxcore.make_grid(np.ones((1, 1, 1), int), table)
    heights = np.arange(2, 70_002, dtype=np.float32)

    def drop(origin, height):
        moved = grid._replace(map=grid.map._replace(bounds=grid.map.bounds + origin))
        start = jax.numpy.stack([0.5, height, 0.5])
        return jaxcore.cast_rays(moved, start, (0, -1, 0), backend="cuda").distance

    assert_array_equal(jax.vmap(drop)(np.zeros(len(heights), np.int32), heights), heights - 1)


BARRIERS = [
    f"{path.name}:{number}"
    for path in sorted(cuda_on_host.SOURCE.glob("cuda/*"))
    for number, line in enumerate(path.read_text().splitlines(), 1)
    if "__syncthreads" in line
]


def differs_without(barrier):
    file, line = barrier.split(":")
    kernel = {"casting.h": "cast_rays", "grid.cu": "build_pages"}.get(file, "local_light")
    for order in Order:
        arguments = samples_of(kernel, seed=order)[0]
        with cuda_on_host.scheduled(order, without_barrier=(file, int(line))):
            try:
                assert_same_bits(kernel, twins(kernel, arguments), arguments)
            except (AssertionError, ValueError, jax.errors.JaxRuntimeError):
                return True
    return False


@on_host_only
def test_the_comparison_fails_when_any_barrier_is_taken_out():
    """A thread may then follow a wild pointer, so they run in another process. It may die."""
    program = f"""
import sys, pytest
from {__name__} import cuda_on_host, differs_without
cuda_on_host.stand_in(pytest.MonkeyPatch())
for barrier in sys.argv[1:]:
    print("trying", barrier, flush=True)
    print("verdict", barrier, differs_without(barrier), flush=True)
"""
    left, unnoticed = ["flood.h:1", *BARRIERS], []  # the first is no barrier
    while left:
        child = subprocess.run(
            [sys.executable, "-c", program, *left], capture_output=True, text=True
        )
        tried = re.findall(r"trying (\S+)", child.stdout)
        assert tried and "Traceback" not in child.stderr, child.stderr
        unnoticed += re.findall(r"verdict (\S+) False", child.stdout)
        left = left[len(tried) :]
    assert unnoticed == ["flood.h:1"] and len(BARRIERS) > 5


@pytest.fixture
def trials(monkeypatch):
    """Forgets all verdicts, and lists the kernels that are tried."""
    tried, fault_of = [], trial._fault_of
    monkeypatch.setattr(trial, "passes", functools.cache(trial.passes.__wrapped__))
    monkeypatch.setattr(trial, "_fault_of", lambda name: tried.append(name) or fault_of(name))
    jax.clear_caches()
    yield tried
    jax.clear_caches()


def floor():
    return pipelines.World.from_array(np.ones((4, 1, 4), int), ["air", "stone"]).grid


def test_a_call_tries_only_its_own_kernel_and_that_once_even_in_a_trace(trials):
    grid = floor()
    for count in (2, 3):
        cast = jax.jit(functools.partial(jaxcore.cast_rays, backend="cuda"))
        assert_array_equal(cast(grid, np.full((count, 3), 3.0), np.array([0, -1, 0])).distance, 2)
    assert trials == ["cast_rays"]


def wrong_cells(results):
    return [
        field + (np.arange(len(field)) < 7)[:, None] if place == 3 else field
        for place, field in enumerate(results)
    ]


def refusal(results):
    raise jax.errors.JaxRuntimeError("no kernel image is available")


@pytest.mark.parametrize(
    ("fault", "words"), [(wrong_cells, "21 of 900 values of cell"), (refusal, "no kernel image")]
)
def test_a_twin_that_fails_its_trial_gives_way_with_one_warning(trials, monkeypatch, fault, words):
    run, grid = trial._run_on_card, floor()
    monkeypatch.setattr(trial, "_run_on_card", lambda *given: fault(run(*given)))
    cast = jax.jit(functools.partial(jaxcore.cast_rays, backend="cuda"))
    with pytest.warns(RuntimeWarning, match=f"portable cast_rays.*{words}"):
        assert "voxjax_" not in cast.lower(grid, np.ones(3), np.ones(3)).as_text()
    assert "voxjax_" not in cast.lower(grid, np.ones((2, 3)), np.ones(3)).as_text()
    monkeypatch.setattr(trial, "_run_on_card", run)
    assert jaxcore.collide_points(grid, (1, 0.5, 1), backend="cuda").hit
    assert trials == ["cast_rays", "first_overlaps"]
