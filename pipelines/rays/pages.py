"""Runs the kernels of `jaxcore.grid.pages` on the host's arrays."""

import jax
import numpy as np
from numpy.typing import NDArray

from jaxcore import Sections
from jaxcore.grid import pages
from jaxcore.native import library
from pipelines.device.batches import Batcher

_PORTABLE = Batcher(16)


def build_pages(
    sections: Sections, insides: NDArray[np.int32], candidates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the pages of some dense sections, and their kinds."""
    if library.instruction_set():
        built, kinds = pages.build_pages(sections, insides, candidates, "native")
        return np.asarray(built), np.asarray(kinds)

    def kernel(rows: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        own = Sections._make([np.arange(_PORTABLE.size, dtype=np.int32), rows[0]])
        return jax.device_get(pages.build_pages(own, rows[1], candidates, "portable"))

    with jax.core.eval_context():  # a grid may first be asked for while a function is traced
        return _PORTABLE.map_arrays(kernel, (np.asarray(sections.cells[sections.slots]), insides))


def find_reaches(empty: NDArray[np.bool_]) -> np.ndarray:
    if library.instruction_set():
        return np.asarray(pages.find_reaches(empty, "native"))
    with jax.core.eval_context():
        return np.asarray(_PORTABLE.map_arrays(lambda c: pages.find_reaches(c, "portable"), empty))
