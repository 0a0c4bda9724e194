"""Cuts rows of work into batches, pads those to a size that is compiled, and runs them."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import jax
import numpy as np

from pipelines.device.arrays import capacity, padded

Part = TypeVar("Part")
Rows = TypeVar("Rows")
Result = TypeVar("Result")


class Batcher(NamedTuple):
    """Runs a kernel over any number of rows in bounded memory.

    Attributes:
        size: The most rows in a batch, and what `call` pads each one to.
        workers: How many batches run at once.
        smallest: If given, the last batches shrink to this size, so that no worker stands idle.
    """

    size: int
    workers: int = 1
    smallest: int | None = None

    def slices(self, count: int) -> Iterator[slice]:
        """Yields the batches of so many rows. Even no rows make one."""
        start = 0
        while True:
            share = (count - start) // (self.workers + 1)
            end = min(start + min(max(share, self.smallest or self.size), self.size), count)
            yield slice(start, end)
            if (start := end) == count:
                return

    def run(self, task: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
        """Calls `task` for each part, on the workers' threads, and returns the results in order."""
        if self.workers == 1 or len(parts) <= 1:
            return list(map(task, parts))
        with ThreadPoolExecutor(self.workers) as pool:
            # An interrupt ends this iteration, which cancels the parts that wait.
            return list(pool.map(task, parts))

    def call(self, kernel: Callable[[Rows], Result], rows: Rows, count: int) -> Result:
        """Runs a kernel on one batch, and returns its results in NumPy, without the padding.

        Both are trees of arrays whose first axis is the row. An array of one row serves all.
        """

        def pad(field: np.ndarray) -> np.ndarray:
            return pad_rows(np.broadcast_to(field, (count, *field.shape[1:])), self.size)

        results = jax.device_get(kernel(jax.tree.map(pad, rows)))
        return jax.tree.map(lambda field: field[:count], results)

    def map(
        self, kernel: Callable[[Rows], Result], rows_of: Callable[[slice], Rows], count: int
    ) -> Result:
        """Does `call` for every batch of so many rows, and joins the results."""

        def call(batch: slice) -> Result:
            return self.call(kernel, rows_of(batch), batch.stop - batch.start)

        results = self.run(call, list(self.slices(count)))
        return jax.tree.map(lambda *parts: np.concatenate(parts), *results)

    def map_arrays(self, kernel: Callable[[Rows], Result], rows: Rows) -> Result:
        """Does `map` for a tree of arrays that all have the same number of rows."""
        count = len(jax.tree.leaves(rows)[0])
        return self.map(kernel, lambda batch: jax.tree.map(lambda f: f[batch], rows), count)


def pad_rows(rows: np.ndarray, size: int) -> np.ndarray:
    """Pads rows for a kernel. Floats become float32 and get NaN, which the kernels pass over."""
    if rows.dtype.kind != "f":
        return padded(rows, size)
    with np.errstate(over="ignore"):
        return padded(rows.astype(np.float32, copy=False), size, np.nan)


def row_capacity(count: int) -> int:
    """Returns what a batch of movers or entities is padded to."""
    return capacity(count, least=64, growth=math.sqrt(2))
