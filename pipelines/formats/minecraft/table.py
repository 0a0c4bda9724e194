"""What is known of the chunks that were read, as arrays, so that none is handled alone."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pipelines.formats.minecraft.batch import HEIGHTS
from pipelines.formats.minecraft.chunk import LIGHT_FLAG, Chunk

IN_PYTHON = -1

CHUNK_ROW = np.dtype(
    [
        *((name, np.int32) for name in ("x", "z", "version")),
        *((name, np.int32) for name in ("bottom", "top")),  # in sections, and without the top
        *((name, np.int32) for name in ("batch", "number")),  # where it is kept, or `IN_PYTHON`
        *((name, bool) for name in ("is_finished", "has_sky")),
        *((name, bool) for name in ("is_lit", "has_flag", "has_arrays")),  # of its stored light
        ("is_filled", bool, len(HEIGHTS)),  # whether each section holds a block
    ]
)


def row_of(chunk: Chunk, filled: Iterable[int], has_sky: bool) -> np.ndarray:
    """Returns a table of one chunk that was read in Python."""
    rows = np.zeros(1, CHUNK_ROW)
    rows["x"], rows["z"], rows["version"], rows["batch"] = (
        chunk.x,
        chunk.z,
        chunk.version,
        IN_PYTHON,
    )
    rows["bottom"], rows["top"] = chunk.span.start, chunk.span.stop
    rows["is_finished"], rows["has_sky"] = chunk.is_finished, has_sky
    rows["is_lit"], rows["has_flag"] = bool(chunk.lit_by), LIGHT_FLAG in chunk.level.children
    rows["is_filled"][0, [y - HEIGHTS.start for y in filled]] = True
    return rows


def any_around(rows: np.ndarray, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Returns for each chunk of a tile whether it or one of the eight around it has a flag.

    Args:
        rows: The chunks.
        flags: One for each chunk, or a row of them.
    """
    return np.logical_or.reduce(_around(rows, flags))


def are_final(rows: np.ndarray) -> NDArray[np.bool_]:
    """Returns for each chunk of a tile whether it and the eight around it are finished."""
    return np.logical_and.reduce(_around(rows, rows["is_finished"]))


def near_sections(rows: np.ndarray) -> NDArray[np.bool_]:
    """Returns `[chunk, height]`: whether a section holds a block, or touches one that does.

    Servers keep light for these alone, as far as one section beyond each end of a chunk.
    """
    beside = any_around(rows, rows["is_filled"])
    is_near = beside.copy()
    is_near[:, 1:] |= beside[:, :-1]
    is_near[:, :-1] |= beside[:, 1:]
    return is_near & (rows["bottom"][:, None] - 1 <= HEIGHTS) & (rows["top"][:, None] >= HEIGHTS)


def _around(rows: np.ndarray, flags: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
    x, z = (rows[axis] - rows[axis].min() + 1 for axis in "xz")
    grid = np.zeros((x.max() + 2, z.max() + 2, *flags.shape[1:]), bool)
    grid[x, z] = flags
    return [grid[x + along, z + across] for along in (-1, 0, 1) for across in (-1, 0, 1)]
