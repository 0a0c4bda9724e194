"""Runs kernels for the host. Nothing else decides where, in what batches, or on which devices.

A query gets its executor from `executor_for`, by its back end and its arguments:

- NumPy's arrays go straight to a native kernel of the CPU, with no dispatch by JAX and no copy.
- For any other back end they go through `jit` in padded chunks, which all local devices share.
- Device arrays stay where they are, on one device or in shards. Those that lie in the host's own
  memory are read as NumPy's, which spares a compile for each size.
"""

import dataclasses
import enum
import functools
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Generic, NamedTuple, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh

from jaxcore.arrays import AnyArray
from jaxcore.backends import CPU_BACKENDS, choose_backend, is_on_cpu
from jaxcore.batching import count_rows, device_arrays_in, leading_axes
from jaxcore.kernel import Kernel
from jaxcore.platforms import ACCELERATOR, CPU, tracing_for
from jaxcore.sections import Sections
from pipelines.device import devices
from pipelines.device.arrays import Tree, capacity, contiguous, upload
from pipelines.device.batches import Batcher, pad_rows, row_capacity
from pipelines.device.mirror import resident, shares_memory
from pipelines.support.work import thread_count

Rows = TypeVar("Rows")
Result = TypeVar("Result")
Choice = TypeVar("Choice")

# Rows in a chunk for a native kernel. Between two of the largest, Ctrl-C is heard.
_SMALLEST_CHUNK, _LARGEST_CHUNK, _LARGEST_PLAIN_CHUNK = 1 << 14, 1 << 18, 1 << 22
_LARGEST_TILE = 1 << 16
_WORTH_VECTORS = 4  # rows; fewer are quicker in the scalar twin, which gives the same bits

# A chunk for `jit` is padded to a few sizes for each device, and the kernel is compiled for each.
_SMALLEST_PADDED, _GROWTH = 256, 16
_LARGEST_PADDED_ON_CPU, _LARGEST_PADDED = 1 << 16, 1 << 20
_FEW_SECTIONS = 16
_WORTH_SHARING = 1 << 16  # rows
_ROW_BYTES = 1024  # twice a row's working memory, as two chunks are under way at once


class _Given(enum.IntEnum):
    """Where a query's arguments are."""

    NUMPY = enum.auto()
    AT_HAND = enum.auto()  # device arrays in the host's own memory
    ON_DEVICES = enum.auto()  # any other device arrays, and traced values


class RowPlan(NamedTuple, Generic[Rows, Result]):
    """How to run a kernel over a known number of NumPy rows.

    Attributes:
        run: Takes one chunk of rows, and fills in results that the caller has made room for.
        batcher: Cuts the rows into chunks, and runs those on threads.
        plain_batcher: The same, for rows that need no conversion on the way.
        tile_size: How many rows to make at once, where they are not there already.
    """

    run: Callable[[Rows, Result], None]
    batcher: Batcher
    plain_batcher: Batcher
    tile_size: int


Planner = Callable[[int], RowPlan[Rows, Result]]
"""A kernel that has been given all but its rows. It takes their number."""


@dataclasses.dataclass(frozen=True, eq=False)
class Executor:
    """Runs kernels through `jit`, on JAX's devices."""

    backend: str
    given: _Given

    compiles = True  # whether a new shape takes time

    @functools.cached_property
    def takes_numpy(self) -> bool:
        """Whether the query's arguments are to be read as NumPy's arrays."""
        return self.given is not _Given.ON_DEVICES

    @functools.cached_property
    def is_strict(self) -> bool:
        """Whether a row that is not valid raises. For device arrays its status reports it."""
        return self.given is _Given.NUMPY

    def select(self, on_host: Tree, on_device: Callable[[], Choice]) -> Tree | Choice:
        """Returns the copy of a world's arrays that its kernels read."""
        return on_device()

    def put(self, arrays: Tree) -> Tree:
        """Places arrays that several calls will read."""
        return self.select(arrays, lambda: upload(arrays))

    def choose(self, *, native: Choice, cpu: Choice, accelerator: Choice) -> Choice:
        """Picks the tuning for a native kernel, or for a compiled one on either kind of device."""
        return cpu if is_on_cpu() else accelerator

    def memory_limit(self) -> float:
        """Returns the bytes that a call may use."""
        return devices.memory_limit()

    def team(self) -> tuple[int, Mesh | None]:
        """Returns how many large batches to run at once, and their devices if those are several."""
        mesh = devices.local_mesh()
        return mesh.size if mesh else thread_count() if is_on_cpu() else 1, mesh

    def call(self, kernel: Kernel[Result], **arguments: object) -> Result:
        """Runs a kernel once. Its results may be on a device."""
        shared = kernel, self.backend, arguments
        with _tracing_for_default_device():
            return devices.run_compiled(_call_kernel, devices.over_mesh, None, shared, {})

    def padded(self, rows: Rows) -> Rows:
        """Readies a flat batch for `call`. Any rows that it adds are NaN, which kernels skip."""
        count = count_rows(rows)

        def pad(field: np.ndarray) -> np.ndarray:
            return pad_rows(np.broadcast_to(field, (count, *field.shape[1:])), row_capacity(count))

        return jax.tree.map(pad, rows)

    def bind(self, kernel: Kernel[Result], rows: str, **shared: object) -> Planner[Rows, Result]:
        """Gives a kernel all its arguments but the one that `rows` names."""
        return functools.partial(self._plan, kernel, rows, devices.map_arrays(resident, shared))

    def fill(
        self,
        kernel: Kernel[Result],
        rows: dict[str, object],
        rays_each: int,
        **shared: object,
    ) -> Result:
        """Runs a kernel over NumPy rows that each stand for many rays, and answers in NumPy.

        Args:
            kernel: The first axis of each of its results is the row, or is empty.
            rows: The one argument that has a row for each result, by its name.
            rays_each: How many rays a row stands for.
            shared: The other arguments.
        """
        ((name, given),), count = rows.items(), count_rows(rows)
        results = kernel.empty_results(**rows, **shared)
        run, batcher = self._run_heavy_rows(kernel, name, shared, count, rays_each)

        def run_chunk(chunk: slice) -> None:
            own = jax.tree.map(lambda field: contiguous(field[chunk]), given)
            run(own, jax.tree.map(lambda field: field[chunk], results))

        batcher.run(run_chunk, list(batcher.slices(count)) if count else [])
        return results

    def answer(self, results: Tree) -> Tree:
        """Returns NumPy's results as the kind of array that the arguments were."""
        return results if self.is_strict else upload(jax.tree.map(_narrow, results))

    def _run_heavy_rows(
        self,
        kernel: Kernel[Result],
        name: str,
        shared: dict[str, object],
        count: int,
        rays_each: int,
    ) -> tuple[Callable[[object, Result], None], Batcher]:
        arguments = devices.map_arrays(resident, shared)
        plan: RowPlan[object, Result] = self._plan(kernel, name, arguments, count, rays_each)
        return plan.run, plan.batcher

    def _plan(
        self,
        kernel: Kernel[Result],
        name: str,
        arguments: dict[str, object],
        count: int,
        rays_each: int = 1,
    ) -> RowPlan[Rows, Result]:
        mesh = devices.local_mesh() if count > 1 and count * rays_each >= _WORTH_SHARING else None
        batcher = _padding_batcher(count, rays_each, mesh, taken=devices.bytes_of(arguments))
        shared = kernel, self.backend, devices.replicated(arguments, mesh)

        def run_padded(rows: Rows) -> Result:
            shards = {name: devices.sharded(rows, mesh)}
            with _tracing_for_default_device():
                return devices.run_compiled(_call_kernel, devices.over_mesh, mesh, shared, shards)

        def run(rows: Rows, into: Result) -> None:
            targets = jax.tree.leaves(into)
            results = batcher.call(run_padded, rows, max(map(len, targets)))
            for found, target in zip(jax.tree.leaves(results), targets, strict=True):
                target[...] = found[: len(target)]

        return RowPlan(run, batcher, plain_batcher=batcher, tile_size=batcher.size)


class _NativeExecutor(Executor):
    """Runs the CPU's native kernels on the host's own arrays. They have threads of their own."""

    compiles = False

    def select(self, on_host: Tree, on_device: Callable[[], Choice]) -> Tree | Choice:
        return on_host

    def choose(self, *, native: Choice, cpu: Choice, accelerator: Choice) -> Choice:
        return native

    def memory_limit(self) -> float:
        return math.inf

    def team(self) -> tuple[int, Mesh | None]:
        return 1, None

    def call(self, kernel: Kernel[Result], **arguments: object) -> Result:
        return kernel(self.backend, **arguments)

    def padded(self, rows: Rows) -> Rows:
        return jax.tree.map(contiguous, rows)

    def bind(self, kernel: Kernel[Result], rows: str, **shared: object) -> Planner[Rows, Result]:
        plain = Batcher(_LARGEST_PLAIN_CHUNK)
        kept: dict[str, RowPlan[Rows, Result]] = {}

        def on_one_thread(backend: str) -> RowPlan[Rows, Result]:
            run, size = kernel.bind(backend, rows, **shared), min(_SMALLEST_CHUNK, _LARGEST_TILE)
            return kept.setdefault(backend, RowPlan(run, Batcher(size), plain, size))

        def plan(count: int) -> RowPlan[Rows, Result]:
            backend = "scalar" if count < _WORTH_VECTORS else self.backend
            alone = kept.get(backend) or on_one_thread(backend)
            if count <= _SMALLEST_CHUNK:
                return alone
            threads = thread_count()
            batcher = Batcher(_LARGEST_CHUNK, threads, smallest=_SMALLEST_CHUNK)
            tile_size = min(max(count // (2 * threads), _SMALLEST_CHUNK), _LARGEST_TILE)
            return RowPlan(alone.run, batcher, plain, tile_size)

        return plan

    def _run_heavy_rows(
        self,
        kernel: Kernel[Result],
        name: str,
        shared: dict[str, object],
        count: int,
        rays_each: int,
    ) -> tuple[Callable[[object, Result], None], Batcher]:
        run = kernel.bind(self.backend, name, **shared)
        return run, Batcher(_LARGEST_PLAIN_CHUNK // rays_each or 1)


def executor_for(backend: str | None, *arguments: object) -> Executor:
    """Returns the executor of a back end, or of the fastest, for a query with these arguments."""
    if not (arrays := device_arrays_in(arguments)):
        return _executor(choose_backend(backend))
    given = _Given.AT_HAND if _are_at_hand(arrays) else _Given.ON_DEVICES
    return _executor(choose_backend(backend), given)


def device_executor(backend: str | None) -> Executor:
    """Returns the executor for a query that is a JAX program of several kernels."""
    return _executor(choose_backend(backend), _Given.ON_DEVICES)


def run_for_host(kernel: Kernel[Result], rows: dict[str, object], **shared: object) -> Result:
    """Runs a kernel that builds the host's own arrays: natively, whatever the default device is.

    `rows` holds the arguments that have a row for each result. Of `Sections`, those are the slots.
    """
    if kernel.is_built:
        return kernel("native", **rows, **shared)
    sections = {name: given for name, given in rows.items() if isinstance(given, Sections)}

    def run(some: dict[str, object]) -> Result:
        own_slots = np.arange(_FEW_SECTIONS, dtype=np.int32)
        own = {name: Sections(slots=own_slots, cells=np.asarray(some[name])) for name in sections}
        return _executor("portable").call(kernel, **(some | own), **shared)

    dense = rows | {name: given.cells[given.slots] for name, given in sections.items()}
    with jax.core.eval_context():  # the arrays may first be asked for while a function is traced
        return Batcher(_FEW_SECTIONS).map_arrays(run, dense)


def run_on_devices(
    function: Callable[[Tree, Sequence[AnyArray]], Result],
    shared: Tree,
    vectors: Sequence[AnyArray],
    scalars: Sequence[AnyArray],
    result_bytes: int,
) -> Result:
    """Calls `function(shared, [*vectors, *scalars])` where the rows are: on a device, or in shards.

    A warm call transfers nothing.

    Args:
        function: It is compiled once for all calls with the same function.
        shared: What all rows share. Whatever in it is not an array is compiled in.
        vectors: `[..., 3]` arrays.
        scalars: `[...]` arrays.
        result_bytes: For each row, to refuse a call that has no room.
    """
    mesh = devices.mesh_of(device_arrays_in((vectors, scalars)))
    count = math.prod(leading_axes(vectors, scalars))
    size = devices.bytes_of(shared) + result_bytes * count // (mesh.size if mesh else 1)
    devices.require_room(size, f"the world and {count:,} results", "ask for fewer, or in NumPy")
    placed = devices.replicated(devices.map_arrays(resident, shared), mesh)
    rows = devices.sharded(resident((list(vectors), list(scalars))), mesh)
    return devices.run_compiled(function, devices.over_broadcast_rows, mesh, placed, rows)


@functools.cache
def _executor(backend: str, given: _Given = _Given.NUMPY) -> Executor:
    is_native = backend in CPU_BACKENDS and given is not _Given.ON_DEVICES
    return (_NativeExecutor if is_native else Executor)(backend, given)


def _are_at_hand(arrays: list[jax.Array]) -> bool:
    is_traced = any(isinstance(array, jax.core.Tracer) for array in arrays)
    return shares_memory() and not is_traced and not devices.mesh_of(arrays)


def _tracing_for_default_device() -> AbstractContextManager[None]:
    """Returns a context in which only the default device's forms are traced.

    NumPy's arrays go to the default device, so the other platform's forms need no tracing.
    """
    return tracing_for(CPU if is_on_cpu() else ACCELERATOR)


def _call_kernel(
    shared: tuple[Kernel[Result], str, dict[str, object]], rows: dict[str, object]
) -> Result:
    kernel, backend, arguments = shared
    return kernel(backend, **arguments, **rows)


def _padding_batcher(count: int, rays_each: int, mesh: Mesh | None, taken: int) -> Batcher:
    """Returns a batcher whose padding at most doubles the work, given the bytes that are taken."""
    shards = mesh.size if mesh else 1
    most = min(2 * count * rays_each / shards, (devices.memory_limit() - taken) / _ROW_BYTES)
    # A CPU needs several chunks to keep its threads busy.
    most = min(most, _LARGEST_PADDED_ON_CPU if shares_memory() else _LARGEST_PADDED)
    size = capacity(int(most // _GROWTH) + 1, _SMALLEST_PADDED, _GROWTH)
    # With two threads, one chunk travels to or from a GPU while the other runs.
    return Batcher(shards * (size // rays_each or 1), thread_count() if is_on_cpu() else 2)


def _narrow(field: np.ndarray) -> np.ndarray:
    return field.astype(np.float32) if field.dtype == np.float64 else field
