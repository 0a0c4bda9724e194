"""The loaded cells of which a world does not know what its source holds.

Air in such a cell stands for nothing: it is the gap between a litematic's regions, or the zero that
a dense read gave for an unloaded cell. It is never pasted, exported or written as air. A block in
such a cell was put there blind, so a save keeps its own payload for it, if that fits.
"""

import numpy as np
from numpy.typing import NDArray

from pipelines.voxels.boxes import CellBox, Key, read_box

Flags = bool | NDArray[np.bool_]
"""A flag for each cell of a section, or one for them all."""


class UnreadCells:
    """Flags by section. An array is replaced, and never written to."""

    def __init__(self) -> None:
        self.sections: dict[Key, Flags] = {}

    def __bool__(self) -> bool:
        return bool(self.sections)

    def of(self, key: Key) -> Flags:
        return self.sections.get(key, False)

    def read(self, box: CellBox) -> NDArray[np.bool_]:
        return read_box(box, self.of, dtype=np.bool_)

    def set(self, key: Key, flags: Flags) -> None:
        if not np.any(flags):
            self.sections.pop(key, None)
        else:
            self.sections[key] = True if np.all(flags) else flags
