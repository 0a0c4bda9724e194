"""The result of lighting a whole store of sections."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.voxels.boxes import Column, Key, Section


class WorldLight(NamedTuple):
    """What a relight finds.

    Attributes:
        sections: The light of every loaded section.
        local: That of the first of two phases, if it was asked for.
        heights: For each chunk, the y of its highest cells that shade the sky, as `[x, z]`.
    """

    sections: dict[Key, Section]
    local: dict[Key, Section]
    heights: dict[Column, NDArray[np.int32]]

    def section(self, key: Key) -> Section:
        return self.sections.get(key, 0)
