"""Finds the faces of a world that can be seen, and merges those of one block into rectangles."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import UNLOADED
from jaxcore.shapes import Trait
from pipelines.device.arrays import padded
from pipelines.voxels.boxes import CellBox, section_box
from pipelines.voxels.colours import srgb_colours
from pipelines.voxels.contents import Contents
from pipelines.voxels.materials import is_clear, is_visible
from pipelines.voxels.palette import Palette
from pipelines.voxels.store import BlockStore

# A rectangle is a row of its block, its layer, and its start and end along the next two axes.
_BLOCK, _LAYER, _FIRST, _SECOND = 0, 1, 2, 4
Rectangles = NDArray[np.int32]

_SIDES = [(axis, step) for axis in range(3) for step in (-1, 1)]


class Quads(NamedTuple):
    corners: NDArray[np.float64]  # [quad, 4, 3], anticlockwise as seen from outside
    colours: NDArray[np.uint8]  # [quad, 3], in sRGB


def find_faces(contents: Contents, box: CellBox) -> Quads:
    """Returns the faces in a box. A block that is not a cube is the box around its outline."""
    blocks = contents.blocks
    shapes = Palette(blocks, contents.unknown, contents.rules).table.shapes
    is_shaped = np.asarray(shapes.has(Trait.SHAPED))[: len(blocks)]
    extents = np.where(is_shaped[:, None, None], shapes.extents[: len(blocks)], [[0.0], [1.0]])
    is_drawn = np.array([is_visible(block) and not block.is_air for block in blocks])
    is_cube = is_drawn & np.all(extents == [[0], [1]], axis=(1, 2))
    hides = is_cube & ~is_shaped & ~np.array(list(map(is_clear, blocks)))
    drawn, cubes, hiding = (padded(flags, UNLOADED + 1) for flags in (is_drawn, is_cube, hides))

    found: dict[tuple[int, int], list[Rectangles]] = {side: [] for side in _SIDES}
    for low, ids in _sections_with_rims(contents.store, box, drawn):
        inner = ids[1:-1, 1:-1, 1:-1]
        for axis, step in _SIDES:
            beyond = np.roll(ids, -step, axis)[1:-1, 1:-1, 1:-1]
            is_hidden = cubes.take(inner) & (hiding.take(beyond) | (beyond == inner))
            cells = np.argwhere(drawn.take(inner) & ~is_hidden)
            layer, first, second = np.roll(cells + low, -axis, axis=1).T
            unit = [inner[*cells.T], layer, first, first + 1, second, second + 1]
            found[axis, step].append(np.stack(unit, axis=1).astype(np.int32))
    corners, ids_of_quads = [np.zeros((0, 4, 3))], [np.zeros(0, np.int32)]
    for side, parts in found.items():
        units = np.concatenate(parts or [np.zeros((0, 6), np.int32)])
        merges = cubes[units[:, _BLOCK]]
        rectangles = np.vstack([_merged(_merged(units[merges], _SECOND), _FIRST), units[~merges]])
        corners.append(_corners_of(rectangles, extents, *side))
        ids_of_quads.append(rectangles[:, _BLOCK])
    return Quads(np.concatenate(corners), srgb_colours(blocks)[np.concatenate(ids_of_quads)])


def _sections_with_rims(
    store: BlockStore, box: CellBox, drawn: NDArray[np.bool_]
) -> Iterator[tuple[tuple[int, ...], NDArray[np.uint16]]]:
    """Yields each section's part of a box with a rim of one cell, which is air beyond the box."""
    for key in sorted(store.sections_in(box)):
        section, part = store.section(key), section_box(key).overlap(box)
        if isinstance(section, int) and not drawn[section]:
            continue
        grown = part.grown(1)
        ids, known = np.zeros(grown.shape, np.uint16), grown.overlap(box)
        ids[known.index_in(grown)] = store.read(known)
        if ids.min() != ids.max() or not isinstance(section, int):
            yield part.low, ids


def _merged(rectangles: Rectangles, along: int) -> Rectangles:
    """Joins the rectangles that follow each other along an axis, and are otherwise alike."""
    if len(rectangles) == 0:
        return rectangles
    others = [column for column in range(6) if column not in (along, along + 1)]
    rectangles = rectangles[np.lexsort(rectangles[:, [along, *others]].T)]
    follows = np.all(rectangles[1:, others] == rectangles[:-1, others], axis=1)
    follows &= rectangles[1:, along] == rectangles[:-1, along + 1]
    joined = rectangles[np.append(True, ~follows)]
    joined[:, along + 1] = rectangles[np.append(~follows, True), along + 1]
    return joined


def _corners_of(
    rectangles: Rectangles, extents: np.ndarray, axis: int, step: int
) -> NDArray[np.float64]:
    low, high = np.roll(extents[rectangles[:, _BLOCK]], -axis, axis=2).transpose(1, 2, 0)
    layer = rectangles[:, _LAYER] + (high if step > 0 else low)[0]
    u0, v0 = rectangles[:, _FIRST] + low[1], rectangles[:, _SECOND] + low[2]
    u1, v1 = rectangles[:, _FIRST + 1] - 1 + high[1], rectangles[:, _SECOND + 1] - 1 + high[2]
    outline = [(layer, u0, v0), (layer, u1, v0), (layer, u1, v1), (layer, u0, v1)][::step]
    return np.roll(np.transpose(outline, (2, 0, 1)), axis, axis=2)
