"""Finds the cells that one could stand on, and holds a value for each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxcore.reprs import readable
from jaxcore.sections import SECTION_SHAPE, SIDE, UNLOADED
from pipelines.device.arrays import padded
from pipelines.voxels.boxes import CellBox, Key, section_box
from pipelines.voxels.store import BlockStore

_MOST_MAPPED = 1 << 28  # values


@readable()
class Survey(NamedTuple):
    """An answer for each of some cells.

    Attributes:
        cell: `[cell, 3]`.
        value: `[..., cell]`.
    """

    cell: NDArray[np.int32]
    value: np.ndarray

    def __getitem__(self, cells: ArrayLike | slice) -> "Survey":  # type: ignore[override]
        """Returns the survey of some of its cells."""
        chosen = np.atleast_1d(np.arange(len(self.cell))[cells])  # type: ignore[index]
        return Survey(self.cell[chosen], self.value[..., chosen])

    def map(self) -> NDArray[np.float32]:
        """Lays the values out as a map, which begins at the lowest x and z among the cells.

        Returns:
            `[..., x, z]` with the value of each column's highest cell, or NaN.
        """
        cell, value = checked_survey(self)
        places = cell[:, ::2].astype(np.int64)
        places -= places.min(axis=0, initial=2**31)
        shape = (*value.shape[:-1], *(places.max(axis=0, initial=-1) + 1).tolist())
        if np.prod(shape, dtype=float) > _MOST_MAPPED:
            raise ValueError(f"the cells are too far apart for a map, which would be {shape}")
        downwards = np.argsort(-cell[:, 1].astype(np.int64), kind="stable")
        codes = places[downwards] @ (shape[-1], 1)
        highest = downwards[np.unique(codes, return_index=True)[1]]
        values = np.full(shape, np.nan, np.float32)
        values[..., places[highest, 0], places[highest, 1]] = value[..., highest]
        return values


def checked_survey(survey: Survey) -> Survey:
    """Checks a survey that a user may have made.

    Args:
        survey: Its cells and values.

    Returns:
        The same, in arrays.
    """
    if not isinstance(survey, Survey):
        raise TypeError(f"this takes a Survey of cells and values, not {type(survey).__name__}")
    cell, value = map(np.asarray, survey)
    if cell.dtype.kind not in "iu" or cell.shape[1:] != (3,) or value.shape[-1:] != cell.shape[:1]:
        raise ValueError(
            "a survey needs [cell, 3] integers and [..., cell] values, not "
            f"{cell.dtype} {cell.shape} and {value.shape}"
        )
    return Survey(cell, value)


def find_surface(
    store: BlockStore, is_ground: NDArray[np.bool_], box: CellBox, covered: bool
) -> NDArray[np.int32]:
    """Returns the ground with none right above it: all of that, or the highest of each column."""
    flags, found = padded(is_ground, UNLOADED + 1), [np.zeros((0, 3), np.int32)]
    chunk, is_open = None, np.ones((SIDE, SIDE), bool)
    for key in sorted(store.sections_in(box), key=lambda key: (key[0], key[2], -key[1])):
        if key[::2] != chunk:
            chunk, is_open = key[::2], np.ones((SIDE, SIDE), bool)
        if not is_open.any() or (floors := _floors_in(store, flags, key, box)) is None:
            continue
        if covered:
            cells = np.argwhere(floors)
        else:
            x, z = np.nonzero(floors.any(axis=1) & is_open)
            cells = np.stack([x, SIDE - 1 - floors[x, ::-1, z].argmax(axis=1), z], axis=1)
            is_open[x, z] = False
        found.append((cells + section_box(key).low).astype(np.int32))
    return np.concatenate(found)


def _floors_in(
    store: BlockStore, flags: NDArray[np.bool_], key: Key, box: CellBox
) -> NDArray[np.bool_] | None:
    section, whole = store.section(key), section_box(key)
    if isinstance(section, int) and not flags[section]:
        return None
    above = np.broadcast_to(store.section((key[0], key[1] + 1, key[2])), SECTION_SHAPE)[:, :1]
    ground = flags.take(np.concatenate([np.broadcast_to(section, SECTION_SHAPE), above], axis=1))
    floors, inside = np.zeros(SECTION_SHAPE, bool), box.overlap(whole).index_in(whole)
    floors[inside] = (ground[:, :-1] > ground[:, 1:])[inside]
    return floors
