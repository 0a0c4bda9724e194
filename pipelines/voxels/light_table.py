"""Packs a table of blocks for the light kernels."""

import functools
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from jaxcore import LightRules, LightTable
from jaxcore.light.types import NOT_A_BLOCK
from pipelines.device.arrays import capacity
from pipelines.device.leases import SharedArray
from pipelines.voxels.block import Block, ShapeBox

FEWEST_STATES = 256  # that a table is padded to

_LEVELS = (1, 16, 256)  # what a level of red, of green and of blue is worth in packed light
_GRAIN = 16  # occlusion boxes are in sixteenths
_WHOLE_FACE = (1 << _GRAIN * _GRAIN) - 1
_USUAL_FACES, _MOST_FACES = 64, 256  # all of Minecraft's shapes have fewer than the first


class LightPacker:
    """Packs a table that only ever grows. Each block is looked at once."""

    def __init__(self, rules: LightRules) -> None:
        self._rules, self._count = rules, 0
        self._opacity = SharedArray((), np.uint8, NOT_A_BLOCK, FEWEST_STATES)
        self._emission = SharedArray((), np.uint16, least=FEWEST_STATES)
        self._faces = SharedArray((6,), np.uint8, least=FEWEST_STATES)
        self._numbers = {0: 0}  # of the distinct covered parts of faces
        self._sealed = self._find_seals()

    def pack(self, blocks: Sequence[Block]) -> LightTable:
        """Returns a padded table of NumPy arrays."""
        start, new, parts = self._count, blocks[self._count :], len(self._numbers)
        self._opacity.write(start, np.fromiter((block.opacity for block in new), np.uint8))
        self._emission.write(start, np.reshape([block.light for block in new], (-1, 3)) @ _LEVELS)
        faces = self._faces.writable(len(blocks))
        for state, block in enumerate(new, start):
            if block.occlusion:
                faces[state] = self._number_faces(block)
        if len(self._numbers) > parts:
            self._sealed = self._find_seals()
        self._count = len(blocks)
        return LightTable(
            opacity=self._opacity.lend(),
            emission=self._emission.lend(),
            faces=self._faces.lend(),
            sealed=self._sealed,
            rules=self._rules,
        )

    def _number_faces(self, block: Block) -> list[int]:
        faces = _faces_of(block.occlusion)
        numbers = [self._numbers.setdefault(face, len(self._numbers)) for face in faces]
        check_faces(self._numbers)
        return numbers

    def _find_seals(self) -> NDArray[np.bool_]:
        parts = self._numbers
        least = _USUAL_FACES if self._rules.reads_block_states or len(parts) > 1 else 1
        sealed = np.zeros((capacity(len(parts), least),) * 2, bool)
        sealed[: len(parts), : len(parts)] = [[a | b == _WHOLE_FACE for b in parts] for a in parts]
        return sealed


def pack_light_table(blocks: Sequence[Block], rules: LightRules) -> LightTable:
    return LightPacker(rules).pack(blocks)


def covered_parts(blocks: Iterable[Block]) -> set[int]:
    """Returns the distinct parts of faces that some blocks cover."""
    return {face for boxes in {block.occlusion for block in blocks} for face in _faces_of(boxes)}


def check_faces(parts: Collection[int]) -> None:
    if len(parts) > _MOST_FACES:
        raise ValueError(f"occlusion boxes may give at most {_MOST_FACES} distinct faces")


@functools.lru_cache(maxsize=1024)
def _faces_of(boxes: tuple[ShapeBox, ...]) -> list[int]:
    """Returns what the boxes cover of the sides -x, +x, -y, +y, -z, +z, as 16 x 16 bits each."""
    filled = np.zeros((_GRAIN,) * 3, bool)
    for x0, y0, z0, x1, y1, z1 in boxes:
        filled[x0:x1, y0:y1, z0:z1] = True
    sides = (filled.take(depth, axis) for axis in range(3) for depth in (0, -1))
    return [int.from_bytes(np.packbits(side).tobytes()) for side in sides]
