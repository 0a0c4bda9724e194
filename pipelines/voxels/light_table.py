"""Packs a table of blocks for the light kernels."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jaxcore import LightRules, LightTable
from jaxcore.light.types import NOT_A_BLOCK
from pipelines.device.arrays import capacity, padded
from pipelines.voxels.block import Block, ShapeBox

_GRAIN = 16  # occlusion boxes are in sixteenths
_WHOLE_FACE = (1 << _GRAIN * _GRAIN) - 1
_USUAL_FACES, _MOST_FACES = 64, 256  # all of Minecraft's shapes have fewer than the first


def pack_light_table(blocks: Sequence[Block], rules: LightRules) -> LightTable:
    """Returns a padded table of NumPy arrays."""
    rows = capacity(len(blocks), 256)
    opacity = np.array([block.opacity for block in blocks], np.uint8)
    emission = (np.array([block.light for block in blocks]) @ (1, 16, 256)).astype(np.uint16)
    faces, sealed = _number_faces(blocks, expects_shapes=rules.reads_block_states)
    columns = (padded(opacity, rows, NOT_A_BLOCK), padded(emission, rows), padded(faces, rows))
    return LightTable(*columns, sealed, rules)  # type: ignore[arg-type]


def _number_faces(
    blocks: Sequence[Block], expects_shapes: bool
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Numbers the distinct covered parts of faces, and finds the pairs that seal."""
    numbers = {0: 0}
    faces = np.zeros((len(blocks), 6), np.uint8)
    for row, block in enumerate(blocks):
        if block.occlusion:
            found = [numbers.setdefault(face, len(numbers)) for face in _faces_of(block.occlusion)]
            if len(numbers) > _MOST_FACES:
                raise ValueError(f"occlusion boxes may give at most {_MOST_FACES} distinct faces")
            faces[row] = found
    least = _USUAL_FACES if expects_shapes or len(numbers) > 1 else 1
    sealed = np.zeros((capacity(len(numbers), least),) * 2, bool)
    sealed[: len(numbers), : len(numbers)] = [
        [first | second == _WHOLE_FACE for second in numbers] for first in numbers
    ]
    return faces, sealed


@functools.lru_cache(maxsize=1024)
def _faces_of(boxes: tuple[ShapeBox, ...]) -> list[int]:
    """Returns what the boxes cover of the sides -x, +x, -y, +y, -z, +z, as 16 x 16 bits each."""
    filled = np.zeros((_GRAIN,) * 3, bool)
    for x0, y0, z0, x1, y1, z1 in boxes:
        filled[x0:x1, y0:y1, z0:z1] = True
    sides = (filled.take(depth, axis) for axis in range(3) for depth in (0, -1))
    return [int.from_bytes(np.packbits(side).tobytes()) for side in sides]
