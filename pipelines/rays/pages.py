"""Builds the pages of bricks for dense sections. See `jaxcore.rays.grid` for the terms."""

import numpy as np
from numpy.typing import NDArray

from jaxcore.sections import SIDE
from pipelines.rays.reach import find_reaches

PAGE_SHAPE = (512, 16)
SOLID_PAGE = np.tile(np.array([0xFF] * 8 + [0] * 8, np.uint8), (PAGE_SHAPE[0], 1))


def pack_octets(candidates: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Turns sections of zeros and ones into `[section, 16, 16, 16]` octets of eight bits."""
    along_x = candidates[:, 0::2] | candidates[:, 1::2] * np.uint8(16)
    along_y = along_x[:, :, 0::2] | along_x[:, :, 1::2] * np.uint8(4)
    pairs = along_y.view("<u2")
    return (pairs | pairs >> 7).astype(np.uint8)


def build_pages(octets: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Turns `[section, 16, 16, 16]` octets into pages."""
    count, bricks = len(octets), SIDE // 4
    by_brick = octets.reshape(count, bricks, 2, bricks, 2, bricks, 2).transpose(0, 1, 3, 5, 2, 4, 6)
    masks = np.ascontiguousarray(by_brick).reshape(count, bricks, bricks, bricks, 8)
    # With the sections last, every step of the search runs over long rows.
    empty = np.moveaxis(masks.view(np.uint64)[..., 0] == 0, 0, -1)
    reaches = find_reaches(np.ascontiguousarray(empty)).transpose(4, 1, 2, 3, 0)
    return np.concatenate([masks, reaches], axis=-1).reshape(count, *PAGE_SHAPE)
